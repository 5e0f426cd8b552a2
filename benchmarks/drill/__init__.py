"""The fault drill: every sort of work under load while processes and servers fail, then a check from outside."""
