"""Measures of discrimination, calibration and net benefit, with their intervals and comparisons."""
