"""Asking a model about one patient or a file of them, and what a caller may see of the answer."""
