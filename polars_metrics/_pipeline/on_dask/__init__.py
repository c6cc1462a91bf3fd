"""Tables of a Dask DataFrame. Dask moves the partitions about, and Polars computes on each."""
