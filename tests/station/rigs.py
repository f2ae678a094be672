"""Stations to test: their CONFIG, a source that the test feeds, releases, and a real broker."""

import json
import os
import queue
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from builders import ON_PATH, frame, free_port
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from servers import Server

from flawline.core.images import encode_image
from flawline.fleet.keys import read_private_key
from flawline.fleet.publish import Publisher
from flawline.fleet.storage import open_storage
from flawline.runtime.bundle import Bundle
from flawline.station.config_file import read_config
from flawline.station.sources.base import Shot, Source
from flawline.steps.station import station

GOOD, BAD = frame(mark=80), frame(spot=90, mark=80)
GOOD_PNG, BAD_PNG = encode_image(GOOD, ".png"), encode_image(BAD, ".png")
LOG = {"type": "log", "path": "verdicts.jsonl"}
PATIENCE_S = 120


def until(condition, pause_s=0.05):
    """Return the condition's value once it is true."""
    give_up = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(pause_s)
    return value


def write_config(folder, **settings):
    """Write a CONFIG whose deadline a busy machine does not reach, and return its path."""
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    config = {
        "name": "line-1",
        "source": {"type": "folder", "path": "frames"},
        "outputs": [LOG],
        "engine": "onnxruntime",
        "threads": 1,
        "deadline_ms": 1000 * PATIENCE_S,
        "poll_s": 0.05,
    }
    (folder / "station.yaml").write_text(json.dumps(config | settings, default=str))
    return folder / "station.yaml"


def logged(folder):
    """Return the whole lines of a station's log."""
    log = folder / "verdicts.jsonl"
    return list(map(json.loads, log.read_bytes().split(b"\n")[:-1])) if log.exists() else []


class Feed(Source):
    def __init__(self, live=False):
        self.live, self._shots = live, queue.SimpleQueue()

    def put(self, *frames):
        for pixels in frames:
            self._shots.put(pixels if isinstance(pixels, Shot) else Shot("fed", pixels))

    def shots(self, stopping):
        while not stopping.is_set():
            with suppress(queue.Empty):
                yield self._shots.get(timeout=0.02)


@contextmanager
def running(folder, feed=None, **settings):
    """Run a station in this process. `judge(*frames)` returns once they have their verdicts."""
    with station(read_config(write_config(folder, **settings)), feed) as started:
        status = started.status

        def judge(*frames):
            expected = status.frames + len(frames)
            feed.put(*frames)
            until(lambda: status.frames >= expected)

        yield SimpleNamespace(status=status, line=started.line, judge=judge, faults=status.faults)


@contextmanager
def process(*arguments, cwd, env=None):
    """Run the real command, with its output in `cwd/output.txt`."""
    with (cwd / "output.txt").open("w") as output:
        child = subprocess.Popen(
            ["flawline", *map(str, arguments)],
            cwd=cwd,
            env=ON_PATH | (env or {}),
            stdout=output,
            stderr=output,
        )
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def publish(place, key, bundle, version, percent=None, model="flawline"):
    publisher = Publisher(open_storage(place), read_private_key(key), model)
    return publisher.publish(Bundle.open(bundle), version, percent)[0]


def bundle_id(folder):
    return Bundle.open(Path(folder)).manifest.id


@contextmanager
def broker(folder, *settings):
    """Mosquitto, which keeps its subscribers' sessions through an outage. `.port` is its port."""
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs mosquitto as the MQTT broker")
    port = free_port()
    # It saves as it stops. Saving after every message would swamp a slow machine.
    command = [program, "-c", "mosquitto.conf"]
    instance = Server(folder, command, port, {}, stop_signal=signal.SIGTERM)
    lines = [
        *(f"listener {port} 127.0.0.1", "user root", "max_queued_messages 0"),
        "persistence true",
        *(settings or ["allow_anonymous true"]),
    ]
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    instance.port = port
    try:
        instance.start()
        yield instance
    finally:
        instance.stop()


@contextmanager
def subscriber(port, topic):
    """Yield the list that the topic's messages arrive in. It reconnects by itself."""
    messages, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2, client_id=topic, clean_session=False)
    client.on_connect = lambda *_: client.subscribe(topic, qos=1)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.on_message = lambda _, __, message: messages.append(json.loads(message.payload))
    client.reconnect_delay_set(1, 1)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        until(lambda: subscribed)
        # A subscription is not a change that makes Mosquitto save, but a retained message is.
        client.publish("saved", "now", qos=1, retain=True).wait_for_publish()
        client.publish("saved", "again", qos=1, retain=True).wait_for_publish()
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()
