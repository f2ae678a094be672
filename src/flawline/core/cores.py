"""How many cores this process may really use."""

import math
import os
from pathlib import Path

CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    cores = os.process_cpu_count() or 1
    # A container sees all of its node's cores, and threads past its quota only wait for each other.
    quota, period = CONTAINER_QUOTA.read_text().split() if CONTAINER_QUOTA.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))
