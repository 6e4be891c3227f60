"""Following a run from a terminal or a log."""

import time
from typing import Any

from .run import Run

LINE_EVERY = 5.0
"""Seconds."""


def follow(run: Run) -> Any:
    """Start a run and print its progress. Returns its outcome, and cancels it if interrupted."""
    stage, device, printed = "", "", 0.0
    run.start()
    try:
        while run.is_alive():
            run.join(0.1)
            if run.device != device:
                device = run.device
                print(f"Device: {device}", flush=True)
            progress = run.progress
            if progress.stage != "Starting" and (
                progress.stage != stage or time.monotonic() > printed + LINE_EVERY
            ):
                stage, printed = progress.stage, time.monotonic()
                print(progress.describe(), flush=True)
    except BaseException:
        run.cancel()
        run.join()
        raise
    outcome = run.outcome()
    for warning in outcome.get("warnings", ()):
        print(f"Warning: {warning}", flush=True)
    return outcome
