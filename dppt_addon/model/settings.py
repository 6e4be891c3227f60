"""What a run can be asked for. The panel, the operator and the commands all read this."""

from dataclasses import dataclass, field, fields
from typing import Any

from .errors import InputError

MAPS = ("albedo", "roughness", "normal")
SOLVABLE = {
    "albedo": "The base colour",
    "roughness": "The Principled BSDF's roughness",
    "normal": "A tangent-space normal map",
    "exposure": "Brighten the lights if not even white could look as bright as the photos",
}
DEVICES = {
    "auto": "The GPU if there is one, else the CPU",
    "gpu": "The GPU, or fail",
    "cpu": "The CPU",
}


@dataclass(frozen=True)
class Option:
    label: str
    help: str
    limits: tuple[float, float] | None = None
    choices: dict[str, str] | None = None


def _option(default: Any, *arguments: Any, **keywords: Any) -> Any:
    return field(default=default, metadata={"option": Option(*arguments, **keywords)})


@dataclass(frozen=True)
class Settings:
    materials: tuple[str, ...] = ()
    """What to recover. Empty: all that the photos show."""
    solve: tuple[str, ...] = _option(
        tuple(SOLVABLE), "Solve", "What to find. All else stays as it is", choices=SOLVABLE
    )
    size: int = _option(
        0, "Map Size", "Texels along each side of the maps. 0: what the photos resolve", (0, 8192)
    )
    seconds: float = _option(
        0.0,
        "Time Limit",
        "Return the best maps after this many seconds. 0: when converged",
        (0, 1e7),
    )
    device: str = _option("auto", "Device", "Where to trace", choices=DEVICES)
    seed: int = _option(0, "Seed", "Another seed gives other noise", (0, 2**31 - 1))
    depth: int = _option(
        16, "Depth", "The most segments in a path: 2 is direct light. Filters are free", (1, 128)
    )
    spp: int = _option(0, "Samples", "Paths for each pixel. 0: until the noise is low", (0, 2**20))

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if option.limits and not option.limits[0] <= value <= option.limits[1]:
                low, high = option.limits
                raise InputError(f"The {name} must be from {low:.0f} to {high:.0f}, not {value}.")
            for choice in value if isinstance(value, tuple) else (value,):
                if option.choices and choice not in option.choices:
                    known = ", ".join(option.choices)
                    raise InputError(f'"{choice}" is no choice for {name}. Use any of: {known}.')
        if not self.maps:
            raise InputError(f"There is no map to solve. Choose any of: {', '.join(MAPS)}.")

    @property
    def maps(self) -> tuple[str, ...]:
        return tuple(name for name in MAPS if name in self.solve)


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}
