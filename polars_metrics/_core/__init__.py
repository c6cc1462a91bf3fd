"""The machinery under every metric: inputs, reductions, rules and the registry."""
