"""What a backtest needs before it is scored: its scales and its models."""
