"""What admins define, and the one way in which it is checked and saved."""
