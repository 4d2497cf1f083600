"""Rows in, probabilities and evidence out."""
