"""Against the paper's method, on photos that Mitsuba's own materials have made."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import sets
import speed
from models import material
from paper_method import PaperMethod, polarized

from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Array, Material
from dppt.dppt_addon.model.settings import MAPS, Settings
from dppt.dppt_addon.photos.files import read_image, write_image

SECONDS, SIZE, SIDE = 240, 128, 192
LIMITS = (4, 6, 8, 11, 15, 20, 30, 45, 60, 90, 120, 240)
CASES = ((sets.bust, MAPS, 6, 64), (sets.living_room, ("albedo",), 12, 512))
"""Each with the maps that are solved, the depth, and the photos' paths for each pixel."""


def sooner(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """The errors of the paper's method after 240 s, and how long `dppt solve` takes to beat them.

    That is with calibration and start-up, under the least `--seconds` of a series.
    """
    for build, solved, depth, paths in CASES:
        scene, shots = build(SIZE)
        truth, plain = scene.materials[0], material(albedo=0.5)
        grey = replace(truth, **{name: getattr(plain, name) for name in solved})
        start = replace(scene, materials=(grey, *scene.materials[1:]))
        with polarized():
            true = PaperMethod(scene, shots, (SIDE, SIDE), SIZE, depth)
            photos = [np.mean([true.photo(s, 32) for _ in range(paths // 32)], 0) for s in shots]
            theirs = PaperMethod(start, shots, (SIDE, SIDE), SIZE, depth).fit(
                photos, solved, SECONDS
            )
        with tempfile.TemporaryDirectory() as folder:
            taken = tuple(replace(s, photo=Path(folder, f"{k}.exr")) for k, s in enumerate(shots))
            for shot, photo in zip(taken, photos, strict=True):
                write_image(shot.photo, photo)
            for limit in (LIMITS[0], *LIMITS):  # The first run compiles.
                settings = Settings(("Target",), (*solved, "auto"), size=SIZE, seconds=limit)
                seconds = speed.solve(Job(start, taken, settings), Path(folder, "out")).seconds
                ours = {
                    name: read_image(Path(folder, "out", f"Target_{name}.exr"))[0]
                    for name in (*solved, "confidence")
                }
                seen = ours["confidence"].any(axis=2)
                errors = [_errors(maps, truth, solved, seen) for maps in (theirs, ours)]
                if np.less_equal(errors[1], errors[0]).all():
                    break
        yield {
            "Scene": build.__name__,
            "The paper's method": " / ".join(f"{error:.3g}" for error in errors[0]),
            "DPPT": " / ".join(f"{error:.3g}" for error in errors[1]),
            "Seconds": seconds,
            "Times sooner": SECONDS / seconds,
        }


def _errors(
    maps: dict[str, Array], truth: Material, names: Sequence[str], seen: Array
) -> list[float]:
    """The albedo's root mean square, the roughness's mean, and the normals' mean in degrees."""
    found = []
    for name in names:
        own = maps[name][seen].astype(float)
        true = np.broadcast_to(getattr(truth, name).pixels, maps[name].shape)[seen]
        if name == "normal":
            own, true = (
                x / np.linalg.norm(x, axis=1, keepdims=True) for x in (own - 0.5, true - 0.5)
            )
            found.append(np.degrees(np.arccos((own * true).sum(axis=1).clip(-1, 1))).mean())
        else:
            found.append(
                np.mean(np.abs(own - true) ** (power := 1 + (name == "albedo"))) ** (1 / power)
            )
    return found
