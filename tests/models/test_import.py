import os
import subprocess
import sys

from flawline.core.privacy import SWITCHES

IMPORT_WITH_NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, arguments)
        raise OSError("no network")

sys.addaudithook(refuse)
import flawline.models.pretrained
"""


def test_importing_is_silent_offline_and_leaves_the_users_settings_alone(tmp_path):
    unset = {*SWITCHES, "CI", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"}
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    result = subprocess.run(
        [sys.executable, "-c", IMPORT_WITH_NO_NETWORK],
        env=environment | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.parts[:2] for path in written] == [(".cache", "flawline")]
