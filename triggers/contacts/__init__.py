"""The customers that rules are about: channels, contacts, audiences and campaigns."""
