"""The `bedside` command. Its entry point is `main.run`, and no other folder uses it.

Imports wait until a command runs, so that `--help` is instant.
"""
