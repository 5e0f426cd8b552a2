"""When scheduled triggers fire."""
