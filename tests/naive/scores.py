"""Scores written straight from their formulas."""

from math import lgamma, log2


def log_marginal(counts, prior=1.0):
    whole = len(counts) * prior
    return (
        lgamma(whole) - lgamma(whole + sum(counts)) + sum(lgamma(prior + c) - lgamma(prior) for c in counts)
    )


def entropy(counts):
    return -sum(c / sum(counts) * log2(c / sum(counts)) for c in counts if c)
