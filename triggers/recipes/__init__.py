"""Complete automations that ship with Fluxo, and adding one to an organization."""
