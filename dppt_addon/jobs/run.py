"""The background thread that owns a run and supervises its worker process.

Mitsuba lives in the worker, so neither a kernel that compiles for seconds nor a driver that
aborts can touch Blender. Nothing here imports bpy.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..model.errors import InputError, WorkerError
from ..model.job import Job
from ..model.result import Progress
from ..model.scene import Layers
from .folder import save_job

_ROOT = Path(__file__).parents[2]
_ON_WINDOWS = sum(
    getattr(subprocess, flag, 0) for flag in ("CREATE_NO_WINDOW", "BELOW_NORMAL_PRIORITY_CLASS")
)


@dataclass(frozen=True)
class Order:
    """What the worker is told."""

    task: str
    """One of `tasks.TASKS`, "doctor" or "highlights"."""
    out: str = ""
    job: str = ""
    """The folder of a saved job."""
    began: float = 0.0
    """When the command started, in seconds since the epoch. Time limits count from then."""
    overrides: tuple[tuple[str, Any], ...] = ()
    """Settings that replace the saved ones."""
    watched: bool = False
    """Whether there is a window, to show `Run.layers` in."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the task takes besides a job."""


def prepare_output(out: Path) -> None:
    """Make the output folder, and find out now if it cannot be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(
            f'Cannot write to "{out}": {error.strerror}. Choose another folder.'
        ) from error


class Cancelled(Exception):
    """The run was cancelled, and has no outcome."""


class Run(threading.Thread):
    """Start it, read its attributes from any thread, then ask for the `outcome`."""

    def __init__(self, order: Order, job: Job | None = None) -> None:
        """A `job` is first saved in `order.job` or, if that is empty, in a temporary folder."""
        super().__init__(name="DPPT", daemon=True)
        self.order = order
        self.progress = Progress("Starting")
        self.device = ""
        self.errors: list[float] = []
        self.layers: Layers = {}
        """The latest images from the worker. Replaced whole, never changed."""
        self.stopping = False
        self._job = job
        self._process: subprocess.Popen[str] | None = None
        self._cancelled = threading.Event()
        self._answer: Any = None
        self._failure: Exception | None = None

    def cancel(self) -> None:
        self._cancelled.set()
        if self._process is not None:
            self._process.kill()

    def stop(self) -> None:
        """Have a fit finish now, with its best maps so far."""
        self.stopping = True
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError, ValueError):  # It has ended already.
                os.write(self._process.stdin.fileno(), b".")

    def outcome(self) -> Any:
        """Wait for the task's answer. Raises what went wrong, if anything did."""
        self.join()
        if self._cancelled.is_set():
            raise Cancelled
        if self._failure is not None:
            raise self._failure
        return self._answer

    def run(self) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="dppt-") as scratch:
                order = asdict(self.order) | {"job": self.order.job or scratch}
                if self._job is not None:
                    save_job(self._job, Path(order["job"]))
                    self._job = None
                Path(scratch, "order").write_text(json.dumps(order), encoding="utf-8")
                with open(Path(scratch, "log"), "w+", encoding="utf-8", errors="replace") as log:
                    self._supervise(scratch, log)
        except Exception as error:  # Raised again by `outcome`, in the thread that asks.
            self._failure = error

    def _supervise(self, scratch: str, log: IO[str]) -> None:
        # A child of Blender's Python does not know where an extension's wheels are.
        path = os.pathsep.join([*filter(None, sys.path), str(_ROOT)])
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "dppt_addon.jobs.worker", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "PYTHONPATH": path},
            encoding="utf-8",
            creationflags=_ON_WINDOWS,
        ) as process:
            self._process = process
            if self._cancelled.is_set():
                process.kill()
            elif self.stopping:
                self.stop()
            assert process.stdout is not None
            for line in process.stdout:
                with suppress(json.JSONDecodeError):  # A dying worker can leave half a line.
                    self._hear(**json.loads(line))
            status = process.wait()
        if self._answer is None:
            log.seek(0)
            how = (
                f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
            )
            last_words = "".join(deque(log, maxlen=12)).rstrip()
            raise WorkerError(f"The worker {how}. The scene is unchanged.\n{last_words}".rstrip())

    def _hear(self, kind: str, content: Any) -> None:
        if kind == "progress":
            self.progress = Progress(**content)
            if self.progress.error is not None:
                self.errors.append(self.progress.error)
        elif kind == "layers":
            self.layers = _take_layers(Path(content["path"]), content["keys"])
        elif kind == "device":
            self.device = content
        elif kind == "answer":
            self._answer = content
        elif kind == "refusal":
            raise InputError(content)


def _take_layers(path: Path, keys: list[list[str]]) -> Layers:
    layers: Layers = {}
    with np.load(path) as archive:
        for (group, name), array in zip(keys, archive.values(), strict=True):
            layers.setdefault(group, {})[name] = array
    path.unlink()
    return layers
