"""Faults that the user can mend. The CLI prints them without a traceback and exits 2."""

from collections.abc import Sequence

MOST_FAULTS_SHOWN = 50


class FlawlineError(Exception):
    """Bad input. The message names the file or key, and the cause."""


class ImageError(FlawlineError):
    """A picture that cannot be decoded or used."""


class BundleError(FlawlineError):
    """A bundle that cannot be verified, and so is not loaded."""


def list_faults(heading: str, faults: Sequence[str]) -> str:
    """Return one message for several faults, so that all can be mended in one go."""
    if len(faults) == 1:
        return f"{heading}: {faults[0]}"
    lines = [f"{heading}:", *(f"  {fault}" for fault in faults[:MOST_FAULTS_SHOWN])]
    if len(faults) > MOST_FAULTS_SHOWN:
        lines.append(f"  and {len(faults) - MOST_FAULTS_SHOWN} more")
    return "\n".join(lines)
