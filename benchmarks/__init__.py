"""Speed, memory and coverage. Run `python -m benchmarks --help`."""
