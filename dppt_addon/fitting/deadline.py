"""When a fit has to end."""

import math
import time
from dataclasses import dataclass


@dataclass
class Deadline:
    at: float = math.inf
    """Seconds since the epoch. Another thread may bring it forward."""

    @property
    def left(self) -> float:
        return self.at - time.time()

    @property
    def passed(self) -> bool:
        return self.left < 0
