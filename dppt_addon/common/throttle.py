"""Side work that must not slow the main work down."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Throttle:
    seconds: float
    """It is due at most this often, and at once the first time."""
    share: float
    """The most that it may take of the time."""
    _next: float = 0.0

    @property
    def due(self) -> bool:
        return time.time() >= self._next

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.time()
        yield
        cost = (time.time() - began) * (self._next > 0)  # The first time may compile.
        self._next = began + max(self.seconds, cost / self.share)
