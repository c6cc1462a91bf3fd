"""Data that is held in pandas, PyArrow, NumPy or Dask, as Polars data."""
