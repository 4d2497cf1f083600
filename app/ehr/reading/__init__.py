"""Asking an EHR for the resources that a model needs."""
