"""The photos' useful pixels, on the device, in batches of one shape."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import mitsuba as mi
import numpy as np

from ..model.analyzer import analyzer_rows
from ..model.errors import InputError
from ..model.job import Job
from ..model.scene import Array, Material
from ..optics.stokes import Stokes, measure
from ..photos.measurements import read_photo, reduced
from ..tracing.pixels import LANES
from ..tracing.stage import Stage
from ..tracing.transfer import upload, upload_columns
from ..tracing.views import Pixels, View
from .survey import NOTHING, look

BATCH = LANES // 8
"""Pixels."""
FIREFLY = 200
"""No path counts as more than this many times its pixel's brightness in the photos.

A point light in a mirror makes paths so rare and bright that no number of steps averages them.
"""


@dataclass
class Reading:
    """One photo's value for each pixel of a batch."""

    analyzer: list[mi.Float]
    value: mi.Color3f
    clipped: mi.Array3b
    used: mi.Bool

    def of(self, light: Stokes) -> mi.Color3f:
        """What this photo would hold if the pixels had this light."""
        return measure(self.analyzer, light)


@dataclass
class Batch:
    pixels: Pixels
    readings: list[Reading]
    """The photos of a pixel's view. Views with fewer than others have unused ones."""


@dataclass(frozen=True, eq=False)
class Observations:
    batches: list[Batch]
    brightness: float
    """The mean value."""
    count: int
    """Of values, each colour channel being one."""


def observe(
    job: Job, stage: Stage, views: Sequence[View], spans: Sequence[int], targets: Collection[str]
) -> Observations:
    materials = job.scene.materials
    telling = np.array([m.name in targets or _is_mirror_or_glass(m) for m in materials])
    parts, shown = _gather(job, stage, views, spans, telling)
    if job.settings.materials and not shown.issuperset(targets):
        # A material that no photo shows can still be known by the light that it bounces.
        parts, _ = _gather(job, stage, views, spans, np.ones_like(telling))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    used = columns["value"][columns["used"]]
    if not used.size:
        raise InputError(
            "No photo shows the materials inside its mask. Check the cameras and masks."
        )
    brightness = float(used.clip(0, np.percentile(used[::7], 99)).mean())
    if not brightness:
        raise InputError(
            "The photos are black wherever they show the materials. Check the cameras."
        )
    return Observations(
        list(_batches(columns, brightness, stage.components)), brightness, used.size
    )


def _is_mirror_or_glass(material: Material) -> bool:
    return bool(material.metallic.pixels.any() or material.transmission.pixels.any())


def _gather(
    job: Job, stage: Stage, views: Sequence[View], spans: Sequence[int], telling: Array
) -> tuple[list[dict[str, Array]], set[str]]:
    """Each view's pixels that touch a `telling` material, and the materials in them.

    A pixel that is partly empty is left out: in a real photo, the background is anything at all.
    """
    slots, parts, shown = max(len(view.shots) for view in views), [], set()
    for index, (view, span) in enumerate(zip(views, spans, strict=True)):
        photos = [reduced(read_photo(job.shots[shot]), span) for shot in view.shots]
        material, _ = look(stage, index, *(np.arange(n // span + 1) * span for n in view.size))
        corners = np.stack(
            [material[1:, 1:], material[1:, :-1], material[:-1, 1:], material[:-1, :-1]]
        )
        kept = (corners != NOTHING).all(axis=0) & telling[corners].any(axis=0)
        kept &= np.any([photo.used for photo in photos], axis=0)
        shown |= {job.scene.materials[found].name for found in np.unique(corners[:, kept])}
        y, x = np.nonzero(kept)
        part = {
            "view": np.full(len(x), index),
            "corner": np.stack([x, y], 1) * span,
            "span": np.full(len(x), span),
        }
        rows = (analyzer_rows(job.shots[shot].camera, view.size, span) for shot in view.shots)
        for name, found in {
            "analyzer": [row[:, kept, 0].T for row in rows],
            "value": [photo.values[kept] for photo in photos],
            "clipped": [photo.clipped[kept] for photo in photos],
            "used": [photo.used[kept] for photo in photos],
        }.items():
            part[name] = np.stack(found + [np.zeros_like(found[0])] * (slots - len(found)), 1)
        parts.append(part)
    return parts, shown


def _batches(columns: dict[str, Array], brightness: float, components: int) -> Iterator[Batch]:
    total, slots = columns["used"].shape
    size = max(math.ceil(total / math.ceil(total / BATCH)), 2)
    for start in range(0, total, size):
        wanted = np.arange(start, start + size)
        part = {name: column[wanted.clip(max=total - 1)] for name, column in columns.items()}
        part["used"] &= (wanted < total)[:, None]
        pixels = Pixels.of(part["view"], part["corner"], part["span"])
        pixels.ceiling = upload(FIREFLY * (part["value"].max(axis=(1, 2)).clip(0) + brightness / 4))
        readings = [
            Reading(
                upload_columns(part["analyzer"][:, slot, :components]),
                mi.Color3f(upload_columns(part["value"][:, slot])),
                mi.Array3b(upload_columns(part["clipped"][:, slot])),
                upload(part["used"][:, slot]),
            )
            for slot in range(slots)
        ]
        yield Batch(pixels, readings)
