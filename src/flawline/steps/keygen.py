"""Makes the key pair that releases are signed and checked with."""

import os
import re
from pathlib import Path

from flawline.core.errors import FlawlineError
from flawline.fleet.keys import new_pair


def keygen(key: Path) -> Path:
    """Write a private key that only its owner can read and git ignores; return the public one."""
    public = Path(f"{key}.pub")
    for path in (key, public):
        if os.path.lexists(path):
            raise FlawlineError(f"{path} exists, and stations may rely on it; choose another name")
    key.parent.mkdir(parents=True, exist_ok=True)
    _hide_from_git(key)
    private_pem, public_pem = new_pair()
    with os.fdopen(os.open(key, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(private_pem)
    public.write_bytes(public_pem)
    return public


def _hide_from_git(key: Path) -> None:
    rule = b"/" + re.sub(rb"([\\*?\[ ])", rb"\\\1", os.fsencode(key.name))
    with key.with_name(".gitignore").open("a+b") as file:
        file.seek(0)
        rules = file.read()
        if rule not in rules.splitlines():
            file.write((b"" if rules[-1:] in b"\n" else b"\n") + rule + b"\n")
