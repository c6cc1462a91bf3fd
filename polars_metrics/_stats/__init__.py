"""How sure a metric's value is: the design of the sample, variances, intervals and tests."""
