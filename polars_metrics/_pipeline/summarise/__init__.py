"""From observations to a row of numbers for each segment, model and metric."""
