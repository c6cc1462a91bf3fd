"""The formulas, a module for each family."""
