"""A photo with the camera and lights as they stood when it was taken."""

from dataclasses import dataclass
from pathlib import Path

from .scene import Array, Camera, Lamp


@dataclass(frozen=True, eq=False)
class Shot:
    photo: Path
    camera: Camera
    """Its filter is this shot's analyzer."""
    lamps: tuple[Lamp, ...] = ()
    """The lamps that were on, with this shot's poses and polarizers."""
    mask: Path | None = None
    exposure: float = 0.0
    """Stops above the scene's own radiance."""


@dataclass(frozen=True, eq=False)
class Photo:
    """A shot's measurements, top row first."""

    values: Array
    """float32, (height, width, 3), linear and finite."""
    used: Array
    """bool, (height, width): inside the mask."""
    clipped: Array
    """bool, (height, width, 3): the true value is at least the one stored."""
