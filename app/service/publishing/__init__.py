"""Publishing a model under a name."""
