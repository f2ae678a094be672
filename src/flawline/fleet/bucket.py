"""Storage in S3. The endpoint and keys come from boto3's usual variables and files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from flawline.fleet.storage import MOST_BYTES, ConflictError, Storage, StorageError, Stored

# With boto3's own values, a server that is down takes five minutes to say so.
PATIENCE = Config(
    connect_timeout=3, read_timeout=20, retries={"mode": "standard", "total_max_attempts": 2}
)
CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Bucket(Storage):
    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self._bucket, _, prefix = rest.partition("/")
        if scheme.lower() != "s3" or not self._bucket:
            raise StorageError(f"{url}: expected s3://BUCKET/PREFIX or a folder")
        self.url = url.rstrip("/")
        self._prefix = _as_prefix(prefix)
        try:
            self._client = boto3.client("s3", config=PATIENCE)
        except (BotoCoreError, ValueError) as error:
            raise StorageError(f"{url}: {error}") from error

    def keys(self, folder: str = "") -> list[str]:
        keys = [item["Key"] for item in self._list(folder, "Contents")]
        return sorted(key.removeprefix(self._prefix) for key in keys if not key.endswith("/"))

    def folders(self, folder: str) -> list[str]:
        found = self._list(folder, "CommonPrefixes", Delimiter="/")
        return sorted(item["Prefix"].split("/")[-2] for item in found)

    def find(self, key: str, most_bytes: int = MOST_BYTES) -> Stored | None:
        with self._faults(key):
            try:
                reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            except self._client.exceptions.NoSuchKey:
                return None
            with reply["Body"]:
                self._check_size(key, reply["ContentLength"], most_bytes)
                return Stored(reply["Body"].read(), reply["ETag"])

    def put(self, key: str, content: bytes, **condition: str) -> None:
        with self._faults(key):
            self._client.put_object(
                Bucket=self._bucket, Key=self._prefix + key, Body=content, **condition
            )

    def put_if(self, key: str, content: bytes, tag: str | None) -> None:
        self.put(key, content, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))

    def _list(self, folder: str, part: str, **options: str) -> list[Any]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._prefix + _as_prefix(folder), **options
        )
        with self._faults(folder):
            return [item for page in pages for item in page.get(part, [])]

    @contextmanager
    def _faults(self, key: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            kind = ConflictError if error.response["Error"]["Code"] in CONFLICTS else StorageError
            raise kind(f"{self.address(key)}: {error}") from error
        except BotoCoreError as error:
            raise StorageError(f"{self.address(key)}: {error}") from error


def _as_prefix(folder: str) -> str:
    return f"{folder.strip('/')}/".lstrip("/")
