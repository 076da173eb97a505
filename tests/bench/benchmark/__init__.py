"""The parts of tests/bench. Each has a `run` that prints its figures, and notes the targets that it misses."""
