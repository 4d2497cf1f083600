"""Running jobs: claim, compute, finish."""
