"""Metrics of plain arrays, and of scikit-learn's estimators."""
