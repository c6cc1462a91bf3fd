"""Drift of columns from a reference frame."""
