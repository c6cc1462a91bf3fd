"""Many models in order."""
