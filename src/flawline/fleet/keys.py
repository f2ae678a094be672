"""Ed25519 keys, in the PEM files that OpenSSL also reads and writes."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from flawline.core.errors import FlawlineError
from flawline.core.records import short_hash

MOST_KEY_BYTES = 100_000


def new_pair() -> tuple[bytes, bytes]:
    """Return the files of a private key and of its public key."""
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


def fingerprint(key: Ed25519PublicKey) -> str:
    return short_hash(key.public_bytes_raw())


def read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_read(path), password=None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise FlawlineError(f"{path} is not an Ed25519 private key; `flawline keygen` makes one")
    return key


def read_public_key(path: Path) -> Ed25519PublicKey:
    content = _read(path)
    if b"PRIVATE KEY" in content:
        raise FlawlineError(f"{path} is a private key, which no station may hold; use its .pub")
    try:
        key = serialization.load_pem_public_key(content)
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise FlawlineError(f"{path} is not an Ed25519 public key; `flawline keygen` makes one")
    return key


def _read(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return file.read(MOST_KEY_BYTES)
    except OSError as error:
        raise FlawlineError(f"{path}: {error.strerror}") from error
