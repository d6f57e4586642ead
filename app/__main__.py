"""`python -m app` is the `statepath` command."""

from app.cli import main

main()
