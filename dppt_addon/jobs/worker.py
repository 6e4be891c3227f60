"""The worker process: a scratch folder with an order as its argument, and lines of JSON back."""

import json
import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..fitting.deadline import Deadline
from ..model.errors import InputError
from ..model.result import Progress
from ..model.scene import Layers
from .folder import load_job
from .run import Order


def main() -> None:
    # Libraries print to standard output, so the parent gets a copy of it that they do not know.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # On Windows, loading a library hangs while a thread is waiting on standard input itself.
    orders = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    order, deadline = Order(**json.loads(Path(sys.argv[1], "order").read_bytes())), Deadline()
    if order.watched and order.task == "solve" and hasattr(os, "nice"):
        os.nice(10)  # The artist's window comes first.
    threading.Thread(target=_listen, args=(orders, deadline), daemon=True).start()
    try:
        _say(channel, "answer", _carry_out(order, deadline, channel))
    except InputError as error:
        _say(channel, "refusal", str(error))
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # Freeing each kernel and buffer in turn would only take time.


def _carry_out(order: Order, deadline: Deadline, channel: IO[str]) -> dict[str, Any]:
    if order.task == "highlights":
        return {"glares": _glares(order, channel)}
    from . import devices

    if order.task == "doctor":
        return {"devices": {finding.device: finding.problem for finding in devices.examine()}}
    job = load_job(Path(order.job))
    job = replace(job, settings=replace(job.settings, **dict(order.overrides)))
    device = devices.activate(job.settings.device)
    _say(channel, "device", device)

    from .tasks import TASKS, Context  # Mitsuba's types exist only once a device is chosen.

    def tell(progress: Progress) -> None:
        _say(channel, "progress", asdict(progress))

    def show(layers: Layers) -> None:
        keys = [(group, name) for group, own in layers.items() for name in own]
        with tempfile.NamedTemporaryFile(dir=sys.argv[1], delete=False) as file:
            np.savez(file, *(layers[group][name] for group, name in keys))
        _say(channel, "layers", {"path": file.name, "keys": keys})

    context = Context(
        Path(order.out),
        device,
        order.began,
        deadline,
        tell,
        show if order.watched else None,
        order.details,
    )
    return TASKS[order.task](job, context)


def _glares(order: Order, channel: IO[str]) -> list[float]:
    from ..photos.highlights import glare

    found, photos = [], order.details["photos"]
    with ThreadPoolExecutor(2) as pool:
        for value in pool.map(glare, map(Path, photos)):
            found.append(value)
            progress = Progress("Looking for highlights", len(found) / len(photos))
            _say(channel, "progress", asdict(progress))
    return found


def _say(channel: IO[str], kind: str, content: Any) -> None:
    print(json.dumps({"kind": kind, "content": content}), file=channel, flush=True)


def _listen(pipe: int, deadline: Deadline) -> None:
    """Any byte means "stop and keep". The parent holds the pipe open for as long as it lives."""
    while os.read(pipe, 1):
        deadline.at = 0
    os._exit(1)


if __name__ == "__main__":
    main()
