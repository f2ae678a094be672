"""KFP's local runner: each task is a process of this Python, in this folder."""

import re
import shutil
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from kfp import local

from flawline.core.errors import FlawlineError

RUNS = Path("outputs/pipelines")
COLOUR = re.compile(r"\x1b\[\d+m")


def run_locally(pipeline: Any, force: bool) -> Path:
    """Run the pipeline, and return the folder that holds each task's outputs."""
    # About images, GPUs and the like, which a local run is known to ignore.
    warnings.filterwarnings("ignore", module=r"kfp\.local")
    earlier = set(RUNS.glob("*"))
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(RUNS))
    try:
        with redirect_stdout(sys.stderr):
            pipeline(force=force)
    except RuntimeError as error:
        raise FlawlineError(f"{COLOUR.sub('', str(error))} Its log is above.") from error
    finally:
        folder = min(set(RUNS.glob(f"{pipeline.name}-*")) - earlier, default=None)
        if folder:
            # A second copy of all the images, and the dataset holds a third.
            shutil.rmtree(folder / "fetch/source", ignore_errors=True)
    return folder or RUNS
