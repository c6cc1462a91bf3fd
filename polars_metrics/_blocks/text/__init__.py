"""What the metrics of text share: tokens, and the statistics of one row."""
