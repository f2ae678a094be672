"""Against a real S3 server: the storage's promises, and ten stations through a roll-out."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from asyncua import ua
from asyncua.sync import Client
from builders import free_port
from kept_frames import find_kept
from pymodbus.client import ModbusTcpClient
from servers import s3_server
from station.rigs import (
    BAD_PNG,
    GOOD_PNG,
    LOG,
    Feed,
    broker,
    bundle_id,
    logged,
    process,
    publish,
    running,
    subscriber,
    until,
    write_config,
)

from flawline.fleet.storage import ConflictError, StorageError, open_storage
from flawline.fleet.uploads import find_heartbeats, find_logs
from flawline.steps.keygen import keygen

NAMES = [f"line-{number}" for number in range(10)]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.env.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(params=["folder", "s3"])
def storage(request, tmp_path):
    if request.param == "folder":
        return open_storage(tmp_path / "fleet")
    return open_storage(f"s3://{request.getfixturevalue('s3').bucket}/{tmp_path.name}/")


def test_a_folder_and_a_bucket_behave_alike(storage):
    assert (storage.keys(), storage.folders("a"), storage.find("a/x")) == ([], [], None)
    for key in ("a/b/1", "a/c ü/2", "a/3", "ab"):
        storage.put(key, key.encode())
    assert storage.keys("a") == ["a/3", "a/b/1", "a/c ü/2"]
    assert storage.folders("a") == ["b", "c ü"]
    assert storage.get("a/c ü/2") == "a/c ü/2".encode()
    with pytest.raises(StorageError, match="missing"):
        storage.get("nothing")
    with pytest.raises(StorageError, match="bytes expected"):
        storage.get("ab", most_bytes=1)


def test_of_racing_conditional_writes_one_wins(storage):
    def attempt(content, tag):
        with suppress(ConflictError):
            storage.put_if("pointer", content, tag)
            return content

    tag = None
    for turn in range(3):
        with ThreadPoolExecutor(6) as pool:
            contents = [b"%d-%d" % (turn, writer) for writer in range(6)]
            (winner,) = filter(None, pool.map(attempt, contents, [tag] * 6))
        assert storage.get("pointer") == winner
        tag = storage.find("pointer").tag


@contextmanager
def cutting_link(s3, cutting):
    """Pass requests to the S3 server. While `cutting` is set, a model's last bytes never come."""

    class Link(BaseRequestHandler):
        def handle(self):
            request = self.request.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            with socket.create_connection(("127.0.0.1", int(s3.url.rpartition(":")[2]))) as server:
                server.sendall(request)
                reply = server.makefile("rb").read()
            is_cut = cutting.is_set() and b"model.onnx" in request
            self.request.sendall(reply[:-100] if is_cut else reply)

    with ThreadingTCPServer(("127.0.0.1", 0), Link) as link:
        threading.Thread(target=link.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{link.server_address[1]}"
        finally:
            link.shutdown()


def test_a_cut_download_is_not_run_and_is_tried_again(tmp_path, s3, key, bundles, monkeypatch):
    url, cutting = f"s3://{s3.bucket}/cut", threading.Event()
    publish(url, key, bundles[1], 1)
    with cutting_link(s3, cutting) as link:
        monkeypatch.setenv("AWS_ENDPOINT_URL", link)
        with running(tmp_path, Feed(), release=url, public_keys=f"{key}.pub", upload=False) as s:
            monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
            cutting.set()
            publish(url, key, bundles[2], 2)
            assert "model.onnx" in until(s.faults.now)["update"]
            assert s.status.model.version == 1
            cutting.clear()
            until(lambda: s.status.model.version == 2)


def test_a_bucket_that_is_meddled_with_leaves_the_station_on_its_model(tmp_path, s3, key, bundles):
    bucket = open_storage(f"s3://{s3.bucket}/meddled")
    keygen(other := tmp_path / "other.key")

    def staged(name, signer, version):
        channel = publish(tmp_path / name, signer, bundles[version], version)
        return channel, (tmp_path / name / "channel.json").read_bytes()

    _, replayed = staged("old", key, 1)
    publish(bucket.url, key, bundles[2], 2)
    (_, foreign), (newer, damaged) = staged("foreign", other, 3), staged("new", key, 3)
    for name in newer.stable.files:
        content = (tmp_path / "new" / newer.stable.key(name)).read_bytes()
        bucket.put(newer.stable.key(name), content.replace(b"Relu", b"Selu"))
    with running(tmp_path, Feed(), release=bucket.url, public_keys=f"{key}.pub") as station:
        for channel, cause in [(replayed, "replay"), (foreign, "trusted"), (damaged, "model.onnx")]:
            bucket.put("channel.json", channel)
            until(lambda cause=cause: cause in station.faults.now().get("update", ""))
            assert station.status.model.version == 2


def settings_for(folder, url, key, outputs):
    (folder / "frames").mkdir(parents=True)
    (folder / "frames/1.png").write_bytes(GOOD_PNG)
    (folder / "frames/2.png").write_bytes(BAD_PNG)
    return {
        "name": folder.name,
        "release": url,
        "public_keys": [f"{key}.pub"],
        "outputs": outputs,
        "poll_s": 1,
        "upload_s": 3,
        "keep": {"per_hour": 3},
        "source": {"type": "replay", "path": "frames", "fps": 4},
    }


def test_ten_stations_go_through_canary_release_outages_and_rollback_and_lose_no_frame(
    flawline, tmp_path, s3, key, bundles, crown
):
    url = f"s3://{s3.bucket}/flawline"
    (tmp_path / "params.yaml").write_text(f"release:\n  to: {url}\n")
    crown(1)
    flawline("release")

    def versions():
        return {beat.station: beat.version for beat in find_heartbeats(url)}

    with ExitStack() as stack:
        mosquitto = stack.enter_context(broker(tmp_path / "broker"))
        received = stack.enter_context(subscriber(mosquitto.port, "flawline/+/verdicts"))
        modbus, opcua = ({"type": kind, "port": free_port()} for kind in ("modbus", "opcua"))
        outputs = [LOG, {"type": "mqtt", "port": mosquitto.port}]
        # One is the real command; the others share this process, which spares nine start-ups.
        first, *others = (tmp_path / name for name in NAMES)
        config = write_config(first, **settings_for(first, url, key, [*outputs, modbus, opcua]))
        child = stack.enter_context(process("station", config, cwd=first, env=s3.env))
        in_process = stack.enter_context(ExitStack())
        stations = [
            in_process.enter_context(running(folder, **settings_for(folder, url, key, outputs)))
            for folder in others
        ]
        until(lambda: all(logged(tmp_path / name) for name in NAMES) and len(versions()) == 10, 1)
        plc = stack.enter_context(ModbusTcpClient("127.0.0.1", port=modbus["port"], timeout=60))

        def all_run(version):
            until(lambda: set(versions().values()) == {version}, 1)
            until(lambda: {logged(tmp_path / n)[-1]["bundle"] for n in NAMES} == {ids[version]}, 1)
            assert plc.read_holding_registers(10).registers == [version]
            with Client(f"opc.tcp://127.0.0.1:{opcua['port']}/", timeout=60) as scada:
                until(lambda: scada.get_node(ua.NodeId("Version", 2)).read_value() == version)

        ids = {version: bundle_id(bundle) for version, bundle in bundles.items()}
        crown(2)
        announced = flawline("release", "--canary", 20).out
        canaries = {name for name in NAMES if name in announced}
        assert len(canaries) == 2
        until(lambda: versions() == {name: 2 if name in canaries else 1 for name in NAMES}, 1)

        flawline("release")
        all_run(2)

        s3.stop()
        mosquitto.stop()
        outages = {"update", "upload", f"mqtt 127.0.0.1:{mosquitto.port}"}
        until(lambda: all(outages <= station.faults.now().keys() for station in stations))
        mosquitto.start()
        s3.start()

        flawline("rollback")
        all_run(1)
        child.send_signal(signal.SIGTERM)
        in_process.close()
        assert child.wait() == 0
        total = sum(len(logged(tmp_path / name)) for name in NAMES)
        until(lambda: len({(line["station"], line["sequence"]) for line in received}) == total)

    uploaded = [json.loads(line) for log in find_logs(url) for line in log.lines()]
    assert uploaded == [line for name in NAMES for line in logged(tmp_path / name)]
    assert {kept.line["station"] for kept in find_kept(url)} == set(NAMES)
    for name in NAMES:
        lines = logged(tmp_path / name)
        assert [(line["sequence"], line["part_id"], line["reason"]) for line in lines] == [
            (n + 1, str(n), "defect: spot" if n % 2 else "good part confirmed")
            for n in range(len(lines))
        ]
        assert [used for used, _ in groupby(line["bundle"] for line in lines)] == [
            ids[version] for version in (1, 2, 1)
        ]
