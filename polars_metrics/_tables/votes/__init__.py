"""Ratings of models from votes between pairs of them."""
