"""Checkpoints in the published format with random weights, for tests and benchmarks."""
