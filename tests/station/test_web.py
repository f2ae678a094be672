import base64
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from browser import page_in_chromium
from builders import free_port
from prometheus_client.parser import text_string_to_metric_families
from station.rigs import (
    BAD,
    BAD_PNG,
    GOOD,
    GOOD_PNG,
    LOG,
    Feed,
    bundle_id,
    logged,
    process,
    running,
    until,
)

from flawline.runtime.inspector import Inspector
from flawline.station.sources.base import Shot
from flawline.steps.serve import serve

MARKUP = "<img src=x onerror=alert(1)>.png"


@contextmanager
def api(bundle, **limits):
    with (
        serve(bundle, "127.0.0.1", 0, threads=1, **limits) as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
    ):
        yield client


def test_the_command_answers_the_request_in_hand_when_it_is_stopped(tmp_path, bundle):
    with process("serve", bundle, "--port", 0, cwd=tmp_path) as child:
        url = until(lambda: (tmp_path / "output.txt").read_text()).split()[-1]

        def slow_body():
            yield BAD_PNG[:10]
            httpx.post(url, timeout=120, trust_env=False)  # by its answer, the first is in hand
            child.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            yield BAD_PNG[10:]

        verdict = httpx.post(url, content=slow_body(), timeout=120, trust_env=False).json()
        assert child.wait() == 0
    assert (verdict["reason"], verdict["bundle"]) == ("defect: spot", bundle_id(bundle))


def test_each_body_gets_a_verdict_and_is_counted(bundle):
    with api(bundle, most_mb=0.01) as client:
        replies = [
            client.post("/inspect", params={"source": "a&b"}, content=GOOD_PNG),
            client.post("/inspect", content=BAD_PNG),
            client.post("/inspect", content=GOOD_PNG[:60]),
            client.post("/inspect"),
            client.post("/inspect", content=bytes(10_001)),
            client.post("/inspect", content=iter([bytes(6000)] * 2)),
            client.post("/inspect", files={"image": GOOD_PNG}),
        ]
        families = text_string_to_metric_families(client.get("/metrics").text)
        assert client.get("/health").json() == {"status": "ok", "bundle": bundle_id(bundle)}
        assert "413" in client.get("/openapi.json").json()["paths"]["/inspect"]["post"]["responses"]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 413, 413, 415]
    assert [reply.json()["verdict"] for reply in replies] == ["pass"] + ["reject"] * 6
    assert replies[0].json()["source"] == "a&b"
    values = {sample.name: sample.value for family in families for sample in family.samples}
    names = ("frames_total", "rejects_total", "unjudged_total", "delay_seconds_count", "ready")
    assert [values[f"flawline_{name}"] for name in names] == [7, 6, 5, 7, 1]


def test_a_full_queue_answers_503_at_once_and_then_recovers(bundle, monkeypatch):
    entered, freed, inspect = threading.Event(), threading.Event(), Inspector.inspect

    def held(*arguments):
        entered.set()
        freed.wait()
        return inspect(*arguments)

    with api(bundle, most_waiting=1) as client, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(Inspector, "inspect", held)
        first = pool.submit(client.post, "/inspect", content=GOOD_PNG)
        entered.wait()
        second, health = client.post("/inspect", content=GOOD_PNG), client.get("/health")
        freed.set()
        assert first.result().json()["verdict"] == "pass"
        assert client.post("/inspect", content=GOOD_PNG).json()["verdict"] == "pass"
    assert (second.status_code, second.json()["verdict"]) == (503, "reject")
    assert "retry-after" in second.headers and health.status_code == 200


def test_serving_other_machines_needs_a_token(flawline, bundle):
    assert "FLAWLINE_TOKEN" in flawline("serve", bundle, "--host", "0.0.0.0", code=2).err


def test_a_token_guards_all_but_health(bundle, monkeypatch):
    monkeypatch.setenv("FLAWLINE_TOKEN", "s3cret")
    with api(bundle) as client:
        for path in ("/", "/recent", "/metrics", "/docs", "/openapi.json"):
            assert client.get(path).status_code == 401
            assert client.get(path, auth=("anyone", "s3cret")).status_code == 200
        for header, code in {"Bearer s3cret": 200, "Bearer s3cre": 401, "Basic !": 401}.items():
            reply = client.post("/inspect", content=GOOD_PNG, headers={"Authorization": header})
            assert reply.status_code == code
        assert client.get("/health").status_code == 200


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "http://other.example"}])
def test_another_sites_page_is_not_served(bundle, headers):
    with api(bundle) as client:
        assert client.get("/recent", headers=headers).status_code == 403


DROP = """async ([name, content]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt(0))], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_the_page_follows_the_line_and_takes_a_dropped_image(tmp_path, bundle):
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    outputs = [LOG, {"type": "web", "port": port}]
    with (
        running(tmp_path, Feed(), bundle=bundle, outputs=outputs) as station,
        page_in_chromium(url) as page,
    ):
        station.judge(GOOD, GOOD, GOOD, Shot(MARKUP, BAD))
        station.faults.report("source", "<b>lost</b>")
        until(lambda: page.inner_text("#faults") == "source: <b>lost</b>")
        assert (page.inner_text("#frames"), page.inner_text("#reject-rate")) == ("4", "25.0%")
        assert MARKUP in page.inner_text("#rejects") and "spot" in page.inner_text("#rejects")
        widths = "images => images.map(image => image.naturalWidth)"
        until(lambda: page.eval_on_selector_all("#latest img", widths) == [64] * 4)
        page.evaluate(DROP, [MARKUP, base64.b64encode(BAD_PNG).decode()])
        page.wait_for_selector("#tried canvas")
        assert "reject: defect: spot" in page.inner_text("#tried")
        page.set_input_files(
            "#file", {"name": "a.png", "mimeType": "image/png", "buffer": GOOD_PNG}
        )
        page.wait_for_selector("#tried .pass")
        page.click("text=API")
        page.wait_for_selector("text=POST /inspect")
        assert page.errors == []
        assert all(request.startswith(url) for request in page.requests)
        assert httpx.get(f"{url}health", trust_env=False).status_code == 503
    assert len(logged(tmp_path)) == station.status.frames == 4
