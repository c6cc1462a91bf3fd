"""What all metrics share: inputs, counted rows, guards, reductions and the registry."""
