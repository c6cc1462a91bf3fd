"""Intervals and paired tests: expressions made from metrics."""
