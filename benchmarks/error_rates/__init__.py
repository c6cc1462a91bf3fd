"""Simulations of how often intervals hold the truth, and how often verdicts are wrong."""
