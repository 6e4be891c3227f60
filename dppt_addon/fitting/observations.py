"""The photos' useful pixels, gathered from their files."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..model.analyzer import ray_slopes
from ..model.errors import InputError, listed
from ..model.job import Job
from ..model.result import Progress
from ..model.scene import Array, Material
from ..model.shots import Photo, Shot
from ..photos.inspection import is_black, remarks
from ..photos.measurements import READERS, read_photo, reduced
from ..photos.mosaics import whole_cells
from ..tracing.stage import Stage
from ..tracing.views import View
from .survey import NOTHING, Plan, places

THUMBNAIL_VIEWS, THUMBNAIL_SHOTS, THUMBNAIL_SIDE = 6, 4, 320
Layer = tuple[int, Photo]
"""A shot's index, and its photo or one of those that its mosaic has become."""


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each pixel. From `shot` on, also a column for each photo of the pixel's view.

    Views with fewer photos than others have unused columns.
    """

    view: Array
    corner: Array
    span: Array
    slope: Array
    shot: Array
    turn: Array
    grey: Array
    """Whether it is the luminance of colours that other photos show."""
    halved: Array
    value: Array
    """In the file's units."""
    clipped: Array
    used: Array

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, rows: Array) -> "Observations":
        return Observations(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """A view's first few photos, reduced by `span`, so that the report need not read them again."""

    view: int
    span: int
    layers: list[Layer]


def observe(
    job: Job,
    stage: Stage,
    views: Sequence[View],
    plans: Sequence[Plan],
    finest: Sequence[int],
    tell: Callable[[Progress], None],
    keep: Callable[[int, list[Layer], Array, int], None] | None = None,
) -> tuple[list[Observations], list[Thumbnails], list[str]]:
    """For each plan, from one reading at the `finest` spans, of which theirs are multiples.

    `keep` is given each view's index and photos, then the first plan's useful pixels and span.
    Also returns warnings about the photos.
    """
    parts: list[list[Observations]] = [[] for _ in plans]
    thumbnails, in_report = [], np.linspace(0, len(views) - 1, THUMBNAIL_VIEWS).round()
    said: dict[int, list[str]] = {}
    for index, whole in enumerate(_read(job, views, finest, said)):
        tell(Progress("Reading the photos", 0.02 * index / len(views)))
        view, layers, done = views[index], whole, finest[index]
        for plan, own in zip(plans, parts, strict=True):
            span = plan.spans[index]
            layers, done = _reduced(layers, span // done), span
            kept = _useful(job, stage, plan, index, view) & np.any(
                [p.used.any(axis=2) for _, p in layers], axis=0
            )
            own.append(picked(index, view, span, layers, *np.nonzero(kept)))
            if plan is plans[0] and keep is not None:
                keep(index, whole, kept, span)
        if index in in_report:
            shots = [job.shots[shot] for shot in view.shots]
            thumbnails.append(_thumbnails(index, shots, finest[index], whole))
    found = [joined(own) for own in parts]
    if not all(one.used.any() for one in found):
        raise InputError("No photo shows the materials. Check the photos, cameras and masks.")
    return found, thumbnails, listed(line for shot in sorted(said) for line in said[shot])


def _read(
    job: Job, views: Sequence[View], spans: Sequence[int], said: dict[int, list[str]]
) -> Iterator[list[Layer]]:
    """Puts each shot's remarks in `said`."""

    def read(index: int, span: int) -> list[Layer]:
        photo = read_photo(shot := job.shots[index])
        said[index] = list(remarks(shot, photo))
        if said[index] and is_black(shot, photo):
            photo = replace(photo, used=np.broadcast_to(False, photo.used.shape))
        return _reduced([(index, photo)], span)

    with ThreadPoolExecutor(READERS) as pool:
        waiting = []
        for view, span in zip(views, spans, strict=True):
            waiting.append([pool.submit(read, shot, span) for shot in view.shots])
            if len(waiting) > 1:  # The next view is decoded while this one is used.
                yield [layer for one in waiting.pop(0) for layer in one.result()]
        yield [layer for one in waiting.pop(0) for layer in one.result()]


def _reduced(layers: list[Layer], span: int) -> list[Layer]:
    return [(shot, small) for shot, photo in layers for small in reduced(photo, span)]


def _thumbnails(index: int, shots: list[Shot], span: int, layers: list[Layer]) -> Thumbnails:
    shape = layers[0][1].used.shape[:2]
    more = min(math.ceil(max(shape) / THUMBNAIL_SIDE), *shape)
    more = whole_cells(shots, more) if span == 1 else more
    return Thumbnails(
        index, span * more, _reduced(layers[:THUMBNAIL_SHOTS], more)[:THUMBNAIL_SHOTS]
    )


def picked(
    index: int, view: View, span: int, layers: list[Layer], y: Array, x: Array
) -> Observations:
    corner = np.stack([x, y], 1).astype(np.float32) * span

    def each(values: list[Any], kind: type) -> Array:
        columns = [one[y, x] if np.ndim(one) == 2 else np.full(len(x), one) for one in values]
        return np.asarray(np.stack(columns, 1), kind)

    return Observations(
        view=np.full(len(corner), index, np.uint32),
        corner=corner,
        span=np.full(len(corner), span, np.float32),
        slope=np.stack(ray_slopes(view.camera, view.size, *(corner.T + span / 2)), 1),
        shot=each([shot for shot, _ in layers], np.uint32),
        turn=each([photo.turn for _, photo in layers], np.float32),
        grey=each([photo.grey for _, photo in layers], np.bool_),
        halved=np.tile([photo.halved for _, photo in layers], (len(corner), 1, 1)),
        value=np.stack([photo.values[y, x] for _, photo in layers], 1),
        clipped=np.stack([photo.clipped[y, x] for _, photo in layers], 1),
        used=np.stack([photo.used[y, x] for _, photo in layers], 1),
    )


def joined(parts: list[Observations]) -> Observations:
    slots, columns = max(part.shot.shape[1] for part in parts), {}
    for name in vars(parts[0]):
        own = [getattr(part, name) for part in parts]
        if name not in ("view", "corner", "span", "slope"):
            gaps = ([(0, (axis == 1) * (slots - n)) for axis, n in enumerate(a.shape)] for a in own)
            own = [
                np.pad(a, gap, "constant" if name == "used" else "edge")
                for a, gap in zip(own, gaps, strict=True)
            ]
        columns[name] = np.concatenate(own)
    found = Observations(**columns)
    # With no photo in colour, each of the three channels is taken to be that grey.
    return replace(found, grey=~found.grey) if found.grey.all() else found


def _tells(material: Material, plan: Plan) -> bool:
    """Whether a pixel that shows this material says anything about those that are recovered.

    One that no camera sees can still be known by the light that it bounces onto any other.
    """
    mirror_or_glass = material.metallic.pixels.any() or material.transmission.pixels.any()
    return bool(material.key in plan.sizes or mirror_or_glass or not plan.all_shown)


def _useful(job: Job, stage: Stage, plan: Plan, index: int, view: View) -> Array:
    """From the material at each pixel's corners.

    A pixel that is partly empty is left out: in a real photo, the background is anything at all.
    """
    span, telling = plan.spans[index], np.array([_tells(m, plan) for m in job.scene.materials])
    x, y = np.meshgrid(*(np.arange(n // span + 1) * span for n in view.size))
    material = places(stage, index, x.ravel(), y.ravel())[0].reshape(x.shape)
    corners = np.stack([material[1:, 1:], material[1:, :-1], material[:-1, 1:], material[:-1, :-1]])
    return np.asarray((corners != NOTHING).all(axis=0) & telling[corners].any(axis=0))
