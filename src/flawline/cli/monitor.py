"""Commands that watch the line for drift."""

import typer

app = typer.Typer()
