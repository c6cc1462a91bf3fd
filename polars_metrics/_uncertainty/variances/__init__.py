"""What counts as one observation, and the variance of a metric over them."""
