"""Real servers on loopback, which a test can stop and start again on the same port and data."""

import shutil
import time
from contextlib import ExitStack, contextmanager, suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from builders import free_port, server

KEY, SECRET, REGION = "test", "test-secret", "us-east-1"


class Server:
    """`env` holds the variables that point a client at it."""

    def __init__(self, folder, command, port, own_env, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.url, self.env = f"http://127.0.0.1:{port}", {}
        self._launch = lambda: server(command, port, folder, own_env, **options)
        self._running = ExitStack()

    def start(self):
        self._running.enter_context(self._launch())

    def stop(self):
        """Kill it, as a power cut would, unless it was given a `stop_signal`."""
        self._running.close()


class S3Server(Server):
    bucket = "plant"

    def __init__(self, folder):
        ports = {}
        for part in ("master", "volume", "filer", "s3"):
            for name in (f"{part}.port", f"{part}.port.grpc"):
                while (port := free_port()) in ports.values():
                    pass
                ports[name] = port
        command = [
            *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
            *("-master.electionTimeout=200ms", "-master.heartbeatInterval=50ms"),
            *("-s3.port.iceberg=0", "-volume.minFreeSpace=0"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        super().__init__(folder, command, ports["s3.port"], keys)
        self.env = keys | {
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.url,
            "MLFLOW_S3_ENDPOINT_URL": self.url,
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name=REGION,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def start(self):
        super().start()
        # The port opens before there is a volume to write to: after a restart, 20 s before.
        for _ in range(600):
            with suppress(BotoCoreError, ClientError):
                return self._store_something()
            time.sleep(0.2)
        return self._store_something()

    def _store_something(self):
        if not self.client.list_buckets()["Buckets"]:
            self.client.create_bucket(Bucket=self.bucket)
        probe = {"Bucket": self.bucket, "Key": "ready"}
        self.client.put_object(**probe, Body=bytes(4096))
        self.client.delete_object(**probe)


@contextmanager
def _running(instance):
    try:
        instance.start()
        yield instance
    finally:
        instance.stop()


def s3_server(folder):
    """SeaweedFS with one empty bucket: `.url`, `.env`, `.bucket` and a boto3 `.client`."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on PATH as the S3 server")
    return _running(S3Server(folder))


def mlflow_server(folder, s3=None):
    """`mlflow server`, which keeps artifacts in `folder` or, given `s3`, in its bucket."""
    port = free_port()
    command = [
        *("mlflow", "server", "--backend-store-uri", "sqlite:///server.db"),
        *("--artifacts-destination", f"s3://{s3.bucket}/mlflow" if s3 else "artifacts"),
        *("--host", "127.0.0.1", "--port", port, "--workers", 1),
    ]
    own_env = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    instance = Server(folder, command, port, own_env | (s3.env if s3 else {}))
    instance.env = {"MLFLOW_TRACKING_URI": instance.url}
    return _running(instance)
