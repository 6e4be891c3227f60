"""When a fit has to end."""

import math
import time
from dataclasses import dataclass


@dataclass
class Deadline:
    at: float = math.inf
    """Seconds since the epoch. Another thread may bring it forward."""

    within: "Deadline | None" = None

    def part(self, share: float) -> "Deadline":
        return Deadline(time.time() + share * self.left, self)

    @property
    def left(self) -> float:
        return min(self.at - time.time(), self.within.left if self.within else math.inf)

    @property
    def passed(self) -> bool:
        return self.left < 0


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
