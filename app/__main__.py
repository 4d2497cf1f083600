"""`python -m app` is the `bedside` command."""

from app.cli.main import run

run()
