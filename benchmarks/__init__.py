"""Timings and accuracy, beside the peers."""
