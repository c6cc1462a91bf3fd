"""What families of metrics share: labels, class counts, orderings, bins and variances."""
