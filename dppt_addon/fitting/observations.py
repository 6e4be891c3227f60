"""The photos' useful pixels, on the device, in batches of one shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import mitsuba as mi
import numpy as np

from ..model.analyzer import analyzer_rows
from ..model.errors import InputError
from ..model.job import Job
from ..model.result import Progress
from ..model.scene import Array, Material
from ..model.shots import Photo
from ..optics.stokes import Stokes, measure
from ..photos.measurements import read_photo, reduced
from ..tracing.pixels import LANES
from ..tracing.stage import Stage
from ..tracing.transfer import upload, upload_columns
from ..tracing.views import Pixels, View
from .survey import NOTHING, Plan, look

BATCH = LANES // 8
"""Pixels."""
READERS = 2
"""Photos that are decoded at once. Each can take a gigabyte."""
THUMBNAIL_VIEWS, THUMBNAIL_SHOTS, THUMBNAIL_SIDE = 6, 4, 320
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
class Thumbnails:
    """A view's first few photos, reduced by `span`, so that the report need not read them again."""

    view: int
    span: int
    photos: list[Photo]


@dataclass(frozen=True, eq=False)
class Observations:
    batches: list[Batch]
    brightness: float
    """The mean value."""
    count: int
    """Of values, each colour channel being one."""
    thumbnails: list[Thumbnails]


def observe(
    job: Job, stage: Stage, views: Sequence[View], plan: Plan, tell: Callable[[Progress], None]
) -> Observations:
    telling = np.array([_tells(material, plan) for material in job.scene.materials])
    slots, parts, thumbnails = max(len(view.shots) for view in views), [], []
    in_report = np.linspace(0, len(views) - 1, THUMBNAIL_VIEWS).round()
    for index, photos in enumerate(_read(job, views, plan.spans)):
        tell(Progress("Reading the photos", 0.02 * index / len(views)))
        view, span = views[index], plan.spans[index]
        material, _ = look(stage, index, *(np.arange(n // span + 1) * span for n in view.size))
        kept = _useful(material, telling) & np.any([photo.used for photo in photos], axis=0)
        y, x = np.nonzero(kept)
        part = {
            "view": np.full(len(x), index, np.uint32),
            "corner": np.stack([x, y], 1).astype(np.float32) * span,
            "span": np.full(len(x), span, np.float32),
        }
        rows = (analyzer_rows(job.shots[shot].camera, view.size, span) for shot in view.shots)
        for name, found in {
            "analyzer": [row[: stage.components, kept, 0].T for row in rows],
            "value": [photo.values[kept] for photo in photos],
            "clipped": [photo.clipped[kept] for photo in photos],
            "used": [photo.used[kept] for photo in photos],
        }.items():
            part[name] = np.stack(found + [np.zeros_like(found[0])] * (slots - len(found)), 1)
        parts.append(part)
        if index in in_report:
            more = min(math.ceil(max(kept.shape) / THUMBNAIL_SIDE), *kept.shape)
            small = [reduced(photo, more) for photo in photos[:THUMBNAIL_SHOTS]]
            thumbnails.append(Thumbnails(index, span * more, small))

    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    used = columns["value"][columns["used"]]
    if not used.size:
        raise InputError("No photo shows the materials inside its mask. Check cameras and masks.")
    brightness = float(used.clip(0, np.percentile(used[::7], 99)).mean())
    if brightness <= 0:
        raise InputError(
            "The photos are black wherever they show the materials. Check the cameras."
        )
    return Observations(list(_batches(columns, brightness)), brightness, used.size, thumbnails)


def _tells(material: Material, plan: Plan) -> bool:
    """Whether a pixel that shows this material says anything about those that are recovered.

    One that no camera sees can still be known by the light that it bounces onto any other.
    """
    mirror_or_glass = material.metallic.pixels.any() or material.transmission.pixels.any()
    return bool(material.name in plan.sizes or mirror_or_glass or not plan.all_shown)


def _read(job: Job, views: Sequence[View], spans: Sequence[int]) -> Iterator[list[Photo]]:
    with ThreadPoolExecutor(READERS) as pool:
        for view, span in zip(views, spans, strict=True):
            shots = (job.shots[shot] for shot in view.shots)
            yield list(pool.map(lambda s, n: reduced(read_photo(s), n), shots, repeat(span)))


def _useful(material: Array, telling: Array) -> Array:
    """From the material at each pixel's corners.

    A pixel that is partly empty is left out: in a real photo, the background is anything at all.
    """
    corners = np.stack([material[1:, 1:], material[1:, :-1], material[:-1, 1:], material[:-1, :-1]])
    return np.asarray((corners != NOTHING).all(axis=0) & telling[corners].any(axis=0))


def _batches(columns: dict[str, Array], brightness: float) -> Iterator[Batch]:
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
                upload_columns(part["analyzer"][:, slot]),
                mi.Color3f(upload_columns(part["value"][:, slot])),
                mi.Array3b(upload_columns(part["clipped"][:, slot])),
                upload(part["used"][:, slot]),
            )
            for slot in range(slots)
        ]
        yield Batch(pixels, readings)
