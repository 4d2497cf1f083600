"""A regular package, so that in child processes it wins over any other installed package named `tests`."""
