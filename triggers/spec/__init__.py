"""What a trigger, a kind and an event are."""
