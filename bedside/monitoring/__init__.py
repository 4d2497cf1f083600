"""Noticing that a model in use has gone wrong, by tests that stay valid however often they are read."""
