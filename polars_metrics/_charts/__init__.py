"""The charts behind `polars_metrics.plot`."""
