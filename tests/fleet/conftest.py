import pytest
from builders import make_bundle

from flawline.steps.keygen import keygen


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    """Three bundles that differ, by their version."""
    folder = tmp_path_factory.mktemp("bundles")
    return {n: make_bundle(folder / str(n), gain=1 + n / 10) for n in (1, 2, 3)}


@pytest.fixture
def key(tmp_path):
    keygen(tmp_path / "release.key")
    return tmp_path / "release.key"


@pytest.fixture
def crown(flawline, bundles, dataset):
    """Makes a bundle the champion. They are as good as each other, so all but one need force."""

    def crown(version):
        flawline("evaluate", bundles[version], "--data", dataset, "--out", "evidence")
        flawline("gate", "evidence", "--out", "decision")
        flawline("register", bundles[version], "--evidence", "evidence", "--decision", "decision")
        flawline("promote", version, *(["--force", "--reason", "a test"] if version > 1 else []))

    return crown
