"""`python -m benchmarks` prints every figure beside its baseline from the same run."""
