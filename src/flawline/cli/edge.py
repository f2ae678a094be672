"""The `flawline` command of the `flawline-edge` wheel, which has only what a line PC runs."""

import sys

from flawline import cli

COMMANDS = ("inspect", "bench", "serve", "station", "fleet")


def main() -> None:
    groups = [group.typer_instance for group in cli.app.registered_groups]
    lacking = set()
    for command in (command for group in groups if group for command in group.registered_commands):
        name = command.name or getattr(command.callback, "__name__", "")
        if name not in COMMANDS:
            command.hidden = True
            lacking.add(name)
    if asked := lacking.intersection(sys.argv[1:2]):
        print(
            f"error: this is flawline-edge, which has {', '.join(COMMANDS)};"
            f" `{asked.pop()}` needs a machine with the whole of flawline",
            file=sys.stderr,
        )
        sys.exit(2)
    cli.app.info.help = "flawline-edge: runs a defect detector on the line."
    cli.main()
