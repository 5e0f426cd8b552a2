"""Accounts and how people get into them: invitations, resets, locks, a second factor, single sign-on."""
