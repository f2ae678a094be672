"""Commands that roll a champion out, and look after the stations."""

import typer

app = typer.Typer()
