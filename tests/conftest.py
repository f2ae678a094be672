import os

import pytest
from builders import Flawline, make_bundle, make_dataset

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)


# So that no worker is left alone with one of them at the end.
SLOWEST_FIRST = ("test_local", "test_dvc", "test_story", "test_train_and_export", "test_faults")


def pytest_collection_modifyitems(items):
    order = {name: place for place, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("FLAWLINE_TESTS_MAY_SKIP") == "no":
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def flawline(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Flawline(monkeypatch, capsys)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return make_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("dataset"))
