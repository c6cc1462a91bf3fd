"""A table's observations: the frame's rows, or its units."""
