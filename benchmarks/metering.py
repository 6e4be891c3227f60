"""Running a command, and measuring it."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

# A process starts with its parent's peak as its own, so a small one stands in between.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True, timeout=float(sys.argv[1]))
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, order=True)
class Metered:
    seconds: float
    megabytes: float
    """The peak of its largest process."""
    lines: list[str]


def metered(arguments: Sequence[object], patience: float = 1e5, **environment: str) -> Metered:
    """Of Python with these arguments. Raises CalledProcessError if it fails or takes too long."""
    command = [sys.executable, "-c", _METER, str(patience), sys.executable, *map(str, arguments)]
    began = time.time()
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )
    *lines, peak = done.stdout.splitlines()
    return Metered(time.time() - began, int(peak) / 1024, lines)
