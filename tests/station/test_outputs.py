import json
import os
import shutil
import socket
import subprocess

import numpy as np
import pytest
from asyncua import ua
from asyncua.sync import Client
from builders import frame, free_port, run
from kept_frames import find_kept
from pymodbus.client import ModbusTcpClient
from station.rigs import BAD, GOOD, LOG, Feed, broker, bundle_id, logged, running, subscriber, until

from flawline.core.errors import FlawlineError
from flawline.core.images import decode_image
from flawline.fleet.uploads import find_heartbeats, find_logs
from flawline.station.outputs import keeper, mqtt
from flawline.station.outputs.log import LogFile
from flawline.station.sources.base import Shot
from flawline.station.spool import Spool

BLANK = np.zeros_like(GOOD)


def sequences(place):
    return [json.loads(line)["sequence"] for log in find_logs(place) for line in log.lines()]


def test_the_log_rotates_and_deletes_only_its_own_oldest_files(tmp_path, bundle):
    (tmp_path / "verdicts-mine.txt").write_text("mine")
    outputs = [LOG | {"rotate_mb": 1e-6, "keep_files": 2}]
    with running(tmp_path, Feed(), bundle=bundle, outputs=outputs) as station:
        for number in range(1, 6):
            station.judge(GOOD)
            until(lambda n=number: b'"sequence": %d' % n in _read(tmp_path / "verdicts.jsonl"))
    assert sequences(tmp_path) == [3, 4, 5]
    assert (tmp_path / "verdicts-mine.txt").exists()


def _read(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:  # it is being rotated
        return b""


def test_a_line_torn_by_a_power_cut_does_not_spoil_the_next(tmp_path, bundle):
    (tmp_path / "verdicts.jsonl").write_bytes(b'{"format": 1, "sou')
    with running(tmp_path, Feed(), bundle=bundle) as station:
        station.judge(GOOD)
    assert json.loads((tmp_path / "verdicts.jsonl").read_text().splitlines()[1])["sequence"] == 1


def test_outputs_that_hang_do_not_hold_up_the_line(tmp_path, bundle, monkeypatch):
    monkeypatch.setattr(LogFile, "closing_s", 0.1)
    monkeypatch.setattr(mqtt.Mqtt, "closing_s", 0.1)
    os.mkfifo(tmp_path / "unread")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hung = [{"type": "log", "path": "unread"}, {"type": "mqtt", "port": mute.getsockname()[1]}]
        with running(tmp_path, Feed(), bundle=bundle, outputs=[LOG, *hung]) as station:
            station.judge(*[GOOD] * 200)
            until(lambda: len(logged(tmp_path)) == 200)


def test_mqtt_catches_up_after_an_outage_and_a_restart(tmp_path, bundle):
    with (
        broker(tmp_path / "broker") as mosquitto,
        subscriber(mosquitto.port, "flawline/line-1/verdicts") as received,
    ):
        settings = {"bundle": bundle, "outputs": [LOG, {"type": "mqtt", "port": mosquitto.port}]}
        with running(tmp_path, Feed(), **settings) as station:
            station.judge(GOOD, BAD)
            until(lambda: len(received) == 2)
            mosquitto.stop()
            station.judge(*[GOOD] * 150)
            until(lambda: f"mqtt 127.0.0.1:{mosquitto.port}" in station.faults.now())
        with running(tmp_path, Feed(), **settings) as station:
            station.judge(BAD)
            mosquitto.start()
            station.judge(GOOD)
            until(lambda: received[-1]["sequence"] == 154 and not station.faults.now())
        assert list({line["sequence"]: line for line in received}.values()) == logged(tmp_path)
        with subscriber(mosquitto.port, "flawline/line-1/status") as statuses:
            assert until(lambda: statuses)[0]["running"] is False


def test_mqtt_logs_in_over_tls_and_says_when_it_is_refused(tmp_path, bundle, monkeypatch):
    (folder := tmp_path / "broker").mkdir()
    settings = ["password_file users", "certfile broker.pem", "keyfile broker.key"]
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
    if not shutil.which("mosquitto_passwd"):
        pytest.skip("needs mosquitto as the MQTT broker")
    for name, more in (("ca", ""), ("stranger", ""), ("broker", signed)):
        certificate = f"-subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        run(*f"openssl req -x509 -newkey ed25519 -nodes {certificate}".split(), cwd=folder)
    run("mosquitto_passwd", "-c", "-b", "users", "line", "secret", cwd=folder)
    with broker(folder, *settings) as mosquitto:
        output = {"type": "mqtt", "port": mosquitto.port, "username": "line"}
        outputs = [output | {"ca_file": folder / "ca.pem"}]
        monkeypatch.setenv("FLAWLINE_MQTT_PASSWORD", "wrong")
        with running(tmp_path, Feed(), bundle=bundle, outputs=outputs) as station:
            until(lambda: "Not authorized" in str(station.faults.now()))
            monkeypatch.setenv("FLAWLINE_MQTT_PASSWORD", "secret")
            until(lambda: not station.faults.now())
        outputs = [output | {"ca_file": folder / "stranger.pem"}]
        with running(tmp_path, Feed(), bundle=bundle, outputs=outputs) as station:
            until(lambda: "certificate verify failed" in str(station.faults.now()))


def test_a_plc_reads_every_verdict_over_modbus_and_can_write_none(tmp_path, bundle):
    port = free_port()
    with (
        running(tmp_path, Feed(), bundle=bundle, outputs=[{"type": "modbus", "port": port}]) as s,
        ModbusTcpClient("127.0.0.1", port=port, timeout=60) as plc,
    ):

        def read():
            return plc.read_holding_registers(0, count=80).registers

        assert read()[1:6] == [1, 0, 0, 0, 0]
        s.judge(*[GOOD] * 63, GOOD, BAD, BLANK)
        registers = until(lambda: (found := read())[5] == 66 and found)
        assert registers[1:12] == [1, 0, 3, 0, 66, 0, 66, 0, 2, 0, 1]
        assert "".join(f"{word:04x}" for word in registers[12:16]) == bundle_id(bundle)
        assert [divmod(slot, 16) for slot in registers[16:20]] == [
            (64, 1),
            (65, 2),
            (66, 3),
            (3, 1),
        ]
        assert plc.read_input_registers(3, device_id=255).registers == [3]
        assert plc.write_register(3, 1).isError()
        until(lambda: read()[0] != registers[0])
        s.faults.report("source", "lost")
        assert read()[1:4] == [0, 1, 3]


def test_libmodbus_reads_the_same_registers(tmp_path, bundle):
    if not shutil.which("mbpoll"):
        pytest.skip("needs mbpoll as a Modbus client that shares no code with the server")
    port = free_port()
    (tmp_path / "state").mkdir()
    (tmp_path / "state/sequence").write_text("70000")
    with running(tmp_path, Feed(), bundle=bundle, outputs=[{"type": "modbus", "port": port}]) as s:
        s.judge(GOOD)
        command = f"mbpoll -1 -0 -B -o 10 -t 4:int -r 4 -p {port} 127.0.0.1".split()
        until(lambda: b"70001" in subprocess.run(command, capture_output=True).stdout)


def test_a_plc_subscribes_over_opc_ua_and_can_write_nothing(tmp_path, bundle):
    port, changes = free_port(), []

    class Handler:
        def datachange_notification(self, node, value, data):
            changes.append(value)

    with running(tmp_path, Feed(), bundle=bundle, outputs=[{"type": "opcua", "port": port}]) as s:
        with Client(f"opc.tcp://127.0.0.1:{port}/", timeout=60) as plc:
            nodes = {
                n.read_browse_name().Name: n
                for n in plc.get_node(ua.NodeId("Station", 2)).get_children()
            }
            plc.create_subscription(20, Handler()).subscribe_data_change(nodes["Sequence"])
            s.judge(GOOD, Shot("fed", BAD, "lot-7"))
            until(lambda: 2 in changes)
            values = {name: node.read_value() for name, node in nodes.items()}
            assert values.pop("Recent")[:4] == [0, 16 + 1, 32 + 2, 0]
            heartbeat = values.pop("Heartbeat")
            assert values == {
                "Sequence": 2,
                "Verdict": 2,
                "PartId": "lot-7",
                "Ready": True,
                "Fault": False,
                "Version": 0,
                "Bundle": bundle_id(bundle),
            }
            until(lambda: nodes["Heartbeat"].read_value() != heartbeat)
            with pytest.raises(ua.uaerrors.BadNotWritable):
                nodes["Verdict"].write_value(1, ua.VariantType.UInt16)
        admin = Client(f"opc.tcp://admin:any@127.0.0.1:{port}/", timeout=60)
        with pytest.raises(ua.UaError), admin:
            admin.get_node(ua.NodeId("Verdict", 2)).write_value(1, ua.VariantType.UInt16)


@pytest.mark.parametrize("kind", ["modbus", "web"])
def test_a_port_that_is_taken_stops_the_start(tmp_path, bundle, kind):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outputs = [{"type": kind, "port": taken.getsockname()[1]}]
        with (
            pytest.raises(FlawlineError, match="cannot listen"),
            running(tmp_path, Feed(), bundle=bundle, outputs=outputs),
        ):
            pass


def test_a_capped_sample_of_frames_is_kept_with_their_lines(tmp_path, bundle, monkeypatch):
    monkeypatch.setattr(keeper, "RANDOM_CHANCE", 1)
    unsure = frame(spot=25, mark=80)
    with running(tmp_path, Feed(), bundle=bundle, keep={"per_hour": 5}, upload="fleet") as station:
        station.judge(*[GOOD] * 5, BLANK, *[BAD] * 5, *[unsure] * 5)
    expected = {1: "random", 7: "reject", 8: "reject", 12: "uncertain", 13: "uncertain"}
    for place in (tmp_path / "verdicts.jsonl", tmp_path / "fleet", tmp_path):
        kept = find_kept(place)
        assert [found.line for found in kept] == [
            logged(tmp_path)[number - 1] | {"kept": why} for number, why in expected.items()
        ]
        assert np.array_equal(decode_image(kept[-1].png), unsure)


def test_uploads_wait_on_disk_while_the_fleet_is_out_of_reach(tmp_path, bundle):
    (fleet := tmp_path / "fleet").write_text("not a folder")
    settings = {"bundle": bundle, "upload": "fleet", "upload_s": 0.05}
    with running(tmp_path, Feed(), **settings) as station:
        station.judge(GOOD, BAD)
        until(lambda: "upload" in station.faults.now())
    assert sequences(tmp_path) == [1, 2]
    fleet.unlink()
    with running(tmp_path, Feed(), **settings) as station:
        station.judge(BAD)
    assert sequences(fleet) == [1, 2, 3]
    assert {2, 3} <= {kept.line["sequence"] for kept in find_kept(fleet)}
    (beat,) = find_heartbeats(fleet)
    assert (beat.running, beat.frames, beat.reject_rate) == (False, 1, 1)
    assert not list((tmp_path / "state/uploads").iterdir())


def test_a_full_spool_drops_its_oldest_and_no_file_of_another(tmp_path):
    (tmp_path / "mine.png").write_bytes(bytes(100))
    names = [f"20270102T16000000{digit}Z.png" for digit in range(5)]
    for name in names:
        Spool(tmp_path, most_mb=25e-6, suffix="").put(name, bytes(10))
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names[3:], "mine.png"]
