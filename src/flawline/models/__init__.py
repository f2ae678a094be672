"""Blocks, losses and architectures."""

import os

from flawline.core.cores import usable_cores

# Importing Ultralytics sets this to 1, unless it is set.
os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
