"""Bayesian rules: decision graphs read as IF-THEN rules."""
