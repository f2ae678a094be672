"""Updates copies of a station's state, with SIGKILL at the first file operation, the second..."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from flawline.station.config_file import read_config
from flawline.station.updates import Follower


def update_until_killed(config, step):
    operations = count()

    def on_event(event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and next(operations) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    follower = Follower(config.release, config)
    sys.addaudithook(on_event)
    follower.latest(None)


if __name__ == "__main__":
    original = read_config(Path(sys.argv[1]))
    for step in count():
        state = shutil.copytree(original.state, Path(f"killed-{step:03d}"))
        if not (child := os.fork()):
            update_until_killed(original.model_copy(update={"state": state}), step)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)
