"""Runs `listen` and the servers around it, for the tests and the benchmarks."""
