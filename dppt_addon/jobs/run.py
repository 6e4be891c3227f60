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
from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from ..common.errors import OUT_OF_MEMORY, InputError, WorkerError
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
    """A name from `tasks.TASKS` or `chores.CHORES`, or "doctor"."""
    out: str = ""
    job: str = ""
    """The folder of a saved job."""
    began: float = 0.0
    """When the command started, in seconds since the epoch. Time limits count from then."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """Settings that replace the saved ones."""
    watched: bool = False
    """Whether there is a window, to show `Run.layers` in."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the task takes besides a job."""


class Cancelled(Exception):
    """The run was cancelled, and has no outcome."""


class Run(threading.Thread):
    """Start it, read its attributes from any thread, then ask for the `outcome`."""

    def __init__(self, order: Order, job: Job | None = None) -> None:
        super().__init__(name="DPPT", daemon=True)
        self.order = order
        self.progress = Progress("Starting")
        self.device = ""
        self.errors: list[float] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.layers: Layers = {}
        """The latest images from the worker. Replaced whole, never changed."""
        self.log = ""
        """What the worker printed, once it has ended."""
        self.stopping = False
        self.remedy = ""
        """What the worker has said to do, should its device fail."""
        self._may_fall_back = False
        self._jobs = [job]  # Taken out once, so that it is not held while the worker runs.
        self._process: subprocess.Popen[str] | None = None
        self._cancelled = threading.Event()
        self._answer: Any = {}
        self._complaint: Exception | None = None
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
                if (order := self.prepare(self._jobs.pop(), Path(scratch))) is not None:
                    self._answer = self.supervise(order, Path(scratch))
            self.conclude()
        except Exception as error:  # Raised again by `outcome`, in the thread that asks.
            self._failure = error

    def prepare(self, job: Job | None, scratch: Path) -> Order | None:
        """The order for the worker, if there is anything for it to do."""
        if job is not None:
            save_job(job, scratch)
        return replace(self.order, job=str(scratch) if job else "")

    def conclude(self) -> None:
        """After the worker has answered, or if there was nothing for it to do."""

    def supervise(self, order: Order, scratch: Path) -> Any:
        """The worker's answer. If a GPU that was not asked for fails, the CPU takes over."""
        try:
            return self._work(order, scratch)
        except WorkerError as error:
            if not self._may_fall_back or self.device == "cpu" or self._cancelled.is_set():
                raise
            self.warnings.append(f"The GPU has failed, so the CPU is used. {error.cause}")
        return self._work(replace(order, overrides=order.overrides | {"device": "cpu"}), scratch)

    def _work(self, order: Order, scratch: Path) -> Any:
        self._complaint, self.remedy = None, ""
        (scratch / "order").write_text(json.dumps(asdict(order)), encoding="utf-8")
        with open(scratch / "log", "w+", encoding="utf-8", errors="replace") as log:
            answer, status = self._converse(scratch, log)
            log.seek(0)
            self.log = log.read()
        if answer is None:
            raise self._complaint or _obituary(status, self.log)
        return answer

    def _converse(self, scratch: Path, log: IO[str]) -> tuple[Any, int]:
        # A child of Blender's Python does not know where an extension's wheels are.
        path = os.pathsep.join([*filter(None, sys.path), str(_ROOT)])
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "dppt_addon.jobs.host", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # NumPy's matrices are small, and its threads would spin on the cores that trace rays.
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": path},
            encoding="utf-8",
            creationflags=_ON_WINDOWS,
        ) as process:
            self._process = process
            if self._cancelled.is_set():
                process.kill()
            elif self.stopping:
                self.stop()
            assert process.stdout is not None
            answer = None
            for line in process.stdout:
                with suppress(json.JSONDecodeError):  # A dying worker can leave half a line.
                    kind, content = json.loads(line)
                    answer = content if kind == "answer" else answer
                    self._hear(kind, content)
            return answer, process.wait()

    def _hear(self, kind: str, content: Any) -> None:
        if kind == "progress":
            self.progress = Progress(**content)
            if self.progress.error is not None:
                self.errors.append(self.progress.error)
        elif kind == "layers":
            self.layers = _take_layers(Path(content["path"]), content["keys"])
        elif kind == "device":
            self.device = content
        elif kind == "may fall back":
            self._may_fall_back = content
        elif kind == "remedy":
            self.remedy = content
        elif kind == "warning" and content not in self.warnings:
            self.warnings.append(content)
        elif kind in ("refusal", "fault"):
            self._complaint = (InputError if kind == "refusal" else WorkerError)(content)


Outcome = TypeVar("Outcome")
Steps = Generator[Run, Any, Outcome]
"""Work in Blender's main thread that has to wait for runs. It yields each, and gets its answer."""


def cancel_all() -> None:
    """And give them a moment to remove their temporary files."""
    for run in (thread for thread in threading.enumerate() if isinstance(thread, Run)):
        run.cancel()
        with suppress(RuntimeError):  # It has not started yet.
            run.join(2)


def _obituary(status: int, log: str) -> WorkerError:
    """For a worker that could not say what went wrong."""
    if status == -9:
        return WorkerError("The worker was killed, perhaps for lack of memory.", OUT_OF_MEMORY)
    how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
    last_words = log.strip().rpartition("\n")[2].rstrip(".")
    cause = f"The worker {how}{f' ({last_words})' if last_words else ''}."
    return WorkerError(cause, "Run dppt doctor.")


def _take_layers(path: Path, keys: list[list[str]]) -> Layers:
    layers: Layers = {}
    with np.load(path) as archive:
        for (group, name), array in zip(keys, archive.values(), strict=True):
            layers.setdefault(group, {})[name] = array
    path.unlink()
    return layers
