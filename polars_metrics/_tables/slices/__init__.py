"""The search for the slices in which a model fails."""
