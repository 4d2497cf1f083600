"""Suggesting what a table means. Each rule is a pure function, and `suggestion.py` orders them."""
