"""The `bedside` command. Imports wait until a command runs, so that `--help` is instant."""
