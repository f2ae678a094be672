import gzip
import json
from codecs import BOM_UTF8
from datetime import timedelta

import numpy as np
import pytest
from monitoring.logs import START, lines, text, write

from flawline.core.errors import FlawlineError
from flawline.core.params import MonitorParams
from flawline.fleet.storage import Folder
from flawline.fleet.uploads import stamp, upload_key
from flawline.monitoring import history
from flawline.monitoring.history import History

SMALL = MonitorParams(baseline_frames=100, window_frames=150)
PLAIN = [{"exposure": 50}]


def read(*places, params=SMALL):
    return History(list(map(str, places)), params)


def upload(fleet, verdicts, each=20):
    for start in range(0, len(verdicts), each):
        batch = verdicts[start : start + each]
        key = upload_key(batch[0]["station"], "logs", stamp(batch[-1]) + ".jsonl.gz")
        Folder(fleet).put(key, gzip.compress(text(batch)))


def test_a_line_torn_anywhere_is_skipped_and_counted(tmp_path):
    whole, last = text(lines(3, PLAIN)), json.dumps(lines(1, PLAIN, source="é")[0]).encode()
    for cut in range(1, len(last), 7):
        (tmp_path / "log").write_bytes(whole + last[:cut])
        found = read(tmp_path / "log")
        assert (found.lines, found.skipped) == (3, 1)
        assert "line 4" in found.faults[0]


def test_a_line_with_impossible_signals_is_skipped(tmp_path):
    found = read(write(tmp_path / "log", lines(3, PLAIN) + lines(2, [{"exposure": -1e300}])))
    assert (len(found.stations[""]), found.skipped, len(found.faults)) == (3, 2, 1)


def test_a_log_saved_on_windows_reads_the_same(tmp_path):
    content = text(lines(5, PLAIN)).replace(b"\n", b"\r\n\r\n")
    (tmp_path / "log").write_bytes(BOM_UTF8 + content)
    found = read(tmp_path / "log")
    assert (found.lines, found.skipped) == (5, 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"pass  a.png  no defect found\n" * 3, "log, line 1: not a verdict"),
        (text(lines(2, PLAIN)).decode().encode("utf-16"), "UTF-8"),
        (text(lines(1, PLAIN, format=2)), "upgrade flawline"),
    ],
    ids=["text", "utf-16", "newer"],
)
def test_what_is_no_log_is_refused(tmp_path, content, message):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(FlawlineError, match=message):
        read(tmp_path / "log")


def test_lines_are_put_in_order_and_count_once(tmp_path):
    verdicts = lines(60, PLAIN, station="a")
    write(tmp_path / "a.jsonl", verdicts[30:] + lines(5, PLAIN, station="b"))
    write(tmp_path / "b.jsonl", verdicts[:30])
    upload(tmp_path / "fleet", verdicts)
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(text(verdicts))[:20])
    found = read(tmp_path, tmp_path)
    assert found.stations["a"]["sequence"].tolist() == list(range(1, 61))
    assert (len(found.stations["b"]), found.skipped) == (5, 1)


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_of_a_long_history_what_matters_is_held(tmp_path, monkeypatch, is_uploaded):
    monkeypatch.setattr(history, "LINES_AT_ONCE", 100)
    verdicts = lines(4000, PLAIN, station="a")
    for line in verdicts[2345:]:
        line["bundle"] = "second"
    upload(tmp_path, verdicts) if is_uploaded else write(tmp_path / "a.jsonl", verdicts)
    params = SMALL.model_copy(update={"commissioned": {"a": START + timedelta(seconds=515)}})
    found = read(tmp_path, params=params)
    held = found.stations["a"]["sequence"] - 1
    assert held[:100].tolist() == list(range(515, 615))
    assert held[held >= 2345][:100].tolist() == list(range(2345, 2445))
    assert held[-150:].tolist() == list(range(3850, 4000))
    assert len(held) <= 450
    assert np.diff(held).max() < 800
    assert found.lines < 1300 if is_uploaded else found.lines == 4000
