"""Publishes each verdict at least once. While the broker is away they wait in a spool on disk."""

import json
import os
import ssl
from collections.abc import Callable
from time import monotonic
from typing import Any

from paho.mqtt.client import Client, error_string
from paho.mqtt.enums import CallbackAPIVersion

from flawline.core.errors import FlawlineError
from flawline.fleet.uploads import stamp
from flawline.station.config import MqttConfig
from flawline.station.outputs.base import LineQueue
from flawline.station.outputs.uplink import heartbeat
from flawline.station.spool import Spool
from flawline.station.status import Status

SEND_S, STATUS_S, TIMEOUT_S = 0.05, 2.0, 5.0
WINDOW = 100
"""Messages sent before their receipts are waited for."""


class Mqtt(LineQueue):
    closing_s = 4 * TIMEOUT_S

    def __init__(self, config: MqttConfig, spool: Spool, status: Status) -> None:
        self._port = config.port or (8883 if config.tls or config.ca_file else 1883)
        super().__init__(f"mqtt {config.host}:{self._port}", status.faults, SEND_S)
        self._config, self._spool, self._status = config, spool, status
        self._topic = (config.topic or f"flawline/{status.name}").rstrip("/")
        self._tls = _tls_context(config)
        self._client: Client | None = None
        self._next_status = 0.0

    def work(self) -> None:
        try:
            self._send(self.next_batch())
        except Exception:
            self._hang_up()
            self._spool_batch()
            self.next_batch()  # and what came in while that failed
            self._spool_batch()
            raise

    def finish(self) -> None:
        self._next_status = 0
        super().finish()
        if self._client:
            self._client.disconnect()

    def _send(self, lines: list[bytes]) -> None:
        client = self._client = self._client or self._connect()
        if self._spool.oldest():
            self._catch_up(client)
        else:
            self._publish(client, "verdicts", lines)
            lines.clear()
        if monotonic() >= self._next_status:
            beat = heartbeat(self._status, STATUS_S).model_dump_json()
            self._publish(client, "status", [beat.encode()], retain=True)
            self._next_status = monotonic() + STATUS_S

    def _catch_up(self, client: Client) -> None:
        self._spool_batch()  # behind the older ones
        until = monotonic() + (TIMEOUT_S if self.closing.is_set() else STATUS_S)
        while monotonic() < until and (oldest := self._spool.oldest()):
            self._publish(client, "verdicts", oldest[1].splitlines())
            self._spool.remove(oldest[0])
        if not self._spool.oldest():
            self._publish(client, "verdicts", self.batch)  # if the disk had no room for it
            self.batch.clear()

    def _spool_batch(self) -> None:
        if self.batch:
            with self.faults.watching(f"{self.name} spool"):
                self._spool.put(stamp(json.loads(self.batch[-1])), b"\n".join(self.batch))
                self.batch.clear()
        elif not self._spool.overflowed:
            self.faults.clear(f"{self.name} spool")

    def _publish(self, client: Client, leaf: str, lines: list[bytes], retain: bool = False) -> None:
        topic = f"{self._topic}/{leaf}"
        for start in range(0, len(lines), WINDOW):
            sent = [
                client.publish(topic, line, 1, retain) for line in lines[start : start + WINDOW]
            ]
            _exchange(client, until=sent[-1].is_published)

    def _connect(self) -> Client:
        def on_connect(client: Client, data: Any, flags: Any, reason: Any, extras: Any) -> None:
            if reason.is_failure:
                raise ConnectionError(f"the broker refuses: {reason}")

        # A new client each time, and no thread of paho's, so that only the spool remembers.
        client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect, client.connect_timeout = on_connect, TIMEOUT_S
        client.max_inflight_messages = WINDOW
        if self._config.username:
            client.username_pw_set(self._config.username, os.environ.get(self._config.password_env))
        if self._tls:
            client.tls_set_context(self._tls)
        last_word = json.dumps({"station": self._status.name, "running": False})
        client.will_set(f"{self._topic}/status", last_word, qos=1, retain=True)
        client.connect(self._config.host, self._port, keepalive=int(3 * TIMEOUT_S))
        _exchange(client, until=client.is_connected)
        self._next_status = 0
        return client

    def _hang_up(self) -> None:
        if self._client and (socket := self._client.socket()):
            socket.close()
        self._client = None


def _exchange(client: Client, until: Callable[[], bool]) -> None:
    give_up = monotonic() + TIMEOUT_S
    while not until():
        if code := client.loop(timeout=0.5):
            raise ConnectionError(error_string(code))
        if monotonic() > give_up:
            raise TimeoutError("the broker does not answer")


def _tls_context(config: MqttConfig) -> ssl.SSLContext | None:
    if not config.tls and not config.ca_file:
        return None
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise FlawlineError(f"{config.ca_file}: {error.strerror}") from error
    if config.ca_file:
        # A plant's own CA, as `openssl req -x509` makes it, lacks extensions that this asks for.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
