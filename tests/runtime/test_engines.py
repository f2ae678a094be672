from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from builders import frame

from flawline import Inspector
from flawline.core.errors import BundleError, FlawlineError
from flawline.runtime import engine

every_engine = pytest.mark.parametrize("name", ["onnxruntime", "openvino"])


def spots(count):
    return [frame(spot=60, cell=(index % 7, index % 5)) for index in range(count)]


def corners(verdicts):
    return [verdict.detections[0].box[:2] for verdict in verdicts]


@every_engine
@pytest.mark.parametrize("parallel", [False, True])
def test_threads_that_share_an_inspector_get_their_own_verdicts(bundle, name, parallel):
    inspector = Inspector.load(bundle, threads=2, engine=name, parallel=parallel)
    with ThreadPoolExecutor(4) as pool:
        found = corners(pool.map(inspector.inspect, spots(200)))
    assert found == [[8 * (index % 7), 8 * (index % 5)] for index in range(200)]


@every_engine
def test_a_stream_keeps_its_order_though_the_reader_reuses_its_array(bundle, name):
    inspector, buffer = Inspector.load(bundle, threads=2, engine=name), frame()

    def read():
        for index, pixels in enumerate(spots(100)):
            buffer[:] = pixels
            yield str(index), buffer

    verdicts = list(inspector.stream(read()))
    assert [verdict.source for verdict in verdicts] == list(map(str, range(100)))
    assert corners(verdicts) == corners(map(inspector.inspect, spots(100)))


def test_an_engine_that_fails_the_golden_frames_is_not_used(bundle, monkeypatch):
    wrong = [np.zeros((64, 4), np.float32), np.zeros((64, 2), np.float32)]
    monkeypatch.setattr(engine.OpenVino, "_run", lambda self, view: wrong)
    assert Inspector.load(bundle).engine == "onnxruntime"
    with pytest.raises(BundleError, match=r"openvino.*scores differ"):
        Inspector.load(bundle, engine="openvino")
    with pytest.raises(FlawlineError, match="engine abacus is not installed"):
        Inspector.load(bundle, engine="abacus")


def test_onnx_runtime_leaves_the_cores_free_for_the_engine_that_is_timed_next(bundle):
    session = Inspector.load(bundle, engine="onnxruntime")._engine._session
    entry = session.get_session_options().get_session_config_entry
    assert entry("session.force_spinning_stop") == "1"


def test_heat_is_where_the_defect_is_and_not_where_the_good_mark_is(bundle):
    heat = Inspector.load(bundle).heat(frame(spot=60, mark=80))
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert (x // 8, y // 8) == (2, 3)
    assert heat[-1, -1] == 0
