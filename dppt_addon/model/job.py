"""Everything that the worker is given."""

from dataclasses import dataclass

from .scene import Scene
from .settings import Settings
from .shots import Shot


@dataclass(frozen=True, eq=False)
class Job:
    scene: Scene
    shots: tuple[Shot, ...]
    settings: Settings
