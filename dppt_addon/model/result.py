"""What comes back from the worker."""

from dataclasses import dataclass

from .scene import Array

Layers = dict[str, dict[str, Array]]
"""Images by material, then by name."""
SNAPSHOT_SIDE = 512
GRADIENT_CHANNELS = ("Albedo", "Roughness", "Normal X", "Normal Y")
"""Of a snapshot's gradient."""


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float = 0.0
    seconds_left: float | None = None
    error: float | None = None
    """How far the renders are from the photos, as a share of their brightness."""

    def describe(self) -> str:
        parts = [f"{self.stage}: {self.fraction:.0%}"]
        if self.error is not None:
            parts.append(f"error {self.error:.1%}")
        if self.seconds_left is not None:
            parts.append(f"about {duration(self.seconds_left)} left")
        return ", ".join(parts)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A small copy of one photo, and the recovered materials rendered at the same size."""

    shot: int
    photo: Array
    render: Array
    used: Array
    """bool, (height, width): inside the mask."""


@dataclass(frozen=True, eq=False)
class Result:
    maps: Layers
    """By material, then albedo, roughness, normal and confidence: (size, size, 1 or 3).

    Maps that were not solved hold the scene's own values. The red, green and blue of the
    confidence say, from 0 to 1, how well the photos pin down albedo, roughness and normal.
    """
    errors: tuple[tuple[float, float], ...]
    """Seconds into the fit, and `Progress.error` then."""
    comparisons: tuple[Comparison, ...]
    converged: bool
    exposure: float = 0.0
    """Stops that were added to every shot."""
    warnings: tuple[str, ...] = ()
