"""Commands that keep running on the line."""

import typer

app = typer.Typer()
