"""The worker process: one order from its arguments, and lines of JSON back to its parent."""

import json
import os
import signal
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from ..model.errors import InputError
from .folder import load_job
from .run import Order


def main() -> None:
    # Libraries print to standard output, so the parent gets a copy of it that they do not know.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _say(channel, "answer", _carry_out(Order(**json.loads(sys.argv[1])), channel))
    except InputError as error:
        _say(channel, "refusal", str(error))
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)  # Freeing each kernel and buffer in turn would only take time.


def _carry_out(order: Order, channel: IO[str]) -> Any:
    from . import devices

    if order.task == "doctor":
        return {"devices": {finding.device: finding.problem for finding in devices.examine()}}
    job = load_job(Path(order.job))
    job = replace(job, settings=replace(job.settings, **dict(order.overrides)))
    device = devices.activate(job.settings.device)
    _say(channel, "device", device)

    from .tasks import TASKS, Context  # Mitsuba's types exist only once a device is chosen.

    context = Context(
        Path(order.out), device, order.began, lambda p: _say(channel, "progress", asdict(p))
    )
    return TASKS[order.task](job, context)


def _say(channel: IO[str], kind: str, content: Any) -> None:
    print(json.dumps({"kind": kind, "content": content}), file=channel, flush=True)


def _end_with_parent() -> None:
    """The parent holds the other end of standard input for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
