"""What a run can be asked for. The panel, the operator and the commands all read this."""

from dataclasses import dataclass

MAPS = ("albedo", "roughness", "normal")
SOLVABLE = (*MAPS, "exposure")


@dataclass(frozen=True)
class Settings:
    materials: tuple[str, ...] = ()
    """What to recover. Empty: all that the photos show."""
    solve: tuple[str, ...] = SOLVABLE
    size: int = 0
    """Maps of size x size texels. 0: what the photos resolve."""
    seconds: float = 0.0
    """Wall time for the whole command. 0: until converged."""
    device: str = "auto"
    seed: int = 0
    depth: int = 16
    """As Mitsuba's max_depth: 2 is direct light."""
    spp: int = 256
    """Samples for each pixel of `render` and `gradient`."""

    @property
    def maps(self) -> tuple[str, ...]:
        return tuple(name for name in MAPS if name in self.solve)
