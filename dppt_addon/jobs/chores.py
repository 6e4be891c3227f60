"""What the worker can do without a device."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..common.errors import refuse
from ..model.result import Listener, Progress
from ..model.shots import Shot
from ..photos.highlights import look
from ..photos.inspection import problems
from ..photos.measurements import READERS
from .folder import load_job
from .run import Order

PATIENCE = 10.0
"""Seconds of looking for more problems, once one is known."""


def doctor(order: Order, listener: Listener) -> dict[str, Any]:
    from . import devices

    return {"devices": {finding.device: finding.problem for finding in devices.examine()}}


def highlights(order: Order, listener: Listener) -> dict[str, Any]:
    found, photos = [], order.details["photos"]
    with ThreadPoolExecutor(READERS) as pool:
        for value in pool.map(look, map(Path, photos)):
            found.append(value)
            listener.tell(Progress("Looking for highlights", len(found) / len(photos)))
    return {"glares": [one.glare for one in found], "thumbnails": [one.thumbnail for one in found]}


def inspect(order: Order, listener: Listener) -> dict[str, Any]:
    with_all_problems(load_job(Path(order.job)).shots, order.details.get("known", ""), listener)
    return {}


def with_all_problems(shots: Sequence[Shot], known: str, listener: Listener) -> None:
    """Refuse with the problems that are `known` and those of the photos, if there are any."""
    until = time.time() + PATIENCE if known else math.inf

    def goes_on(done: float) -> bool:
        listener.tell(Progress("Checking the photos", done))
        return time.time() < until

    refuse([known], problems(shots, goes_on))


CHORES: dict[str, Callable[[Order, Listener], dict[str, Any]]] = {
    "doctor": doctor,
    "highlights": highlights,
    "inspect": inspect,
}
