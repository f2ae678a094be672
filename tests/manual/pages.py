"""What the README and docs/ tell a reader to type."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    fenced = re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)
    return [textwrap.dedent(block) for block in fenced]


def commands(page):
    """Return the lines of a page's shell blocks, joined where they go on, without comments."""
    lines = re.sub(r" *\\\n *", " ", "".join(blocks(page, "sh"))).splitlines()
    return [re.sub(r" +# .*", "", line) for line in lines]
