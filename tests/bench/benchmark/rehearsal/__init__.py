"""The parts of tests/rehearse. Each has a `run` that prints its tables, and notes the targets that it misses."""
