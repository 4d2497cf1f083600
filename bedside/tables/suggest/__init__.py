"""Suggesting what a table means. Each rule is a pure function of the values, and `suggestion.py` orders them."""
