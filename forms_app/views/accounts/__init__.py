"""The pages on which people get into their accounts and look after them."""
