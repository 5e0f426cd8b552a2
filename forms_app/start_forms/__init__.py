"""A workflow's parameters as a form that a person fills in."""
