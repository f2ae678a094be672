"""The command that runs the papers' tables."""

import typer

app = typer.Typer()
