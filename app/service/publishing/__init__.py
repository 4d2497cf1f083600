"""Models under stable names: their versions and their fact sheets."""
