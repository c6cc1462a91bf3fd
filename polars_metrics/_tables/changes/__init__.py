"""The split of a metric's change between two periods."""
