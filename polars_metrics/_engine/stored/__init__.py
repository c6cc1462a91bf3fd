"""Stored sums, which stand in for rows. docs/sums-format.md specifies them."""
