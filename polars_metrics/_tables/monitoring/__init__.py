"""A metric's periods against their own past."""
