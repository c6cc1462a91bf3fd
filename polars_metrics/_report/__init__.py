"""The model review behind `polars_metrics.report`."""
