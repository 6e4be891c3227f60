"""What a run can be asked for. The panel, the operator and the commands all read this."""

from dataclasses import dataclass, field, fields
from typing import Any

from .errors import InputError

MAPS = ("albedo", "roughness", "normal")
"""Solved unless the settings say otherwise, and always written."""
ALL_MAPS = (*MAPS, "metallic", "specular")
SOLVABLE = {
    "albedo": "The base colour",
    "roughness": "The Principled BSDF's roughness",
    "normal": "A tangent-space normal map",
    "metallic": "A map of where the surface is metal",
    "specular": "A map of the Specular IOR Level. Highlights then cannot calibrate the lights",
    "auto": "Correct lights, exposures and filters where the photos clearly disagree with the "
    "scene, and add a metallic map where they show metal",
    "exposure": "Each photo's exposure",
    "polarizer": "The filters' angles, however far off they are",
    "light": "The lights' power and colour, and stray light",
}
CURVES = {
    "auto": "As the file says. If it does not, sRGB for integers and linear for floats",
    "srgb": "sRGB, whatever the file says",
    "linear": "Linear, whatever the file says",
}
ORIENTATIONS = {
    "normal": "As the sensor gave it",
    "mirrored": "Left and right have been swapped",
    "turned-180": "Turned upside down",
    "flipped": "Top and bottom have been swapped",
    "transposed": "Rows and columns have been swapped",
    "turned-right": "Turned a quarter clockwise",
    "transversed": "Transposed, then turned upside down",
    "turned-left": "Turned a quarter counter-clockwise",
}
"""In the order of EXIF's numbers."""
DEVICES = {
    "auto": "The GPU if there is one, else the CPU",
    "gpu": "The GPU, or fail",
    "cpu": "The CPU",
}


QUALITIES = {
    "draft": "Half the resolution and a few steps, for a quick look",
    "standard": "The photos' resolution, until the maps settle",
    "final": "The same, with many more steps to average out noise",
}
STORAGES = {
    "packed": "Inside the .blend file",
    "exr": "As links to the EXR files in the output folder",
    "png": "As links to 16-bit PNG files in the output folder",
}


@dataclass(frozen=True)
class Effort:
    detail: float
    """The automatic map size, over what the photos resolve."""
    side: int
    """The most that the automatic map size can be."""
    pixels: int
    """Of all photos together, counting those on the materials. More are averaged down."""
    slack: float
    """How much the maps may still change when the fit stops, relative to the standard."""
    steps: int


EFFORTS = {
    "draft": Effort(0.5, 2048, 6_000_000, 4, 30),
    "standard": Effort(1, 4096, 24_000_000, 1, 300),
    "final": Effort(1, 4096, 48_000_000, 0.4, 1000),
}
GLANCE = Effort(1, 512, 1_000_000, 1, 0)
"""For previews."""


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
        (*MAPS, "auto"), "Solve", "What to find. All else stays as it is", choices=SOLVABLE
    )
    quality: str = _option("standard", "Quality", "Speed against detail", choices=QUALITIES)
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
    storage: str = _option(
        "packed", "Store Maps", "How the materials hold the maps", choices=STORAGES
    )
    curve: str = _option("auto", "Transfer Curve", "How photos encode light", choices=CURVES)
    mosaic: str = _option(
        "normal", "Mosaic", "What was done to a polarization camera's image", choices=ORIENTATIONS
    )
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
        if not self.solve:
            raise InputError(f"There is nothing to solve. Choose any of: {', '.join(SOLVABLE)}.")

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.quality]

    @property
    def calibrates(self) -> bool:
        return not set(self.solve).isdisjoint(("auto", "exposure", "polarizer", "light"))

    @property
    def maps(self) -> tuple[str, ...]:
        return tuple(name for name in ALL_MAPS if name in self.solve)


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}
