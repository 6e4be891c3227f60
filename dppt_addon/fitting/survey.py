"""What the cameras see: which materials, and in how much detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.checks import obstacle
from ..model.errors import InputError, refuse
from ..model.job import Job
from ..model.scene import Array
from ..model.settings import Effort
from ..tracing.paths import first_hit
from ..tracing.stage import Stage
from ..tracing.transfer import upload
from ..tracing.views import View

NOTHING = -1
SMALLEST = 32
"""Of a map size that is chosen automatically."""
FEWEST_PIXELS = 64
"""Along a photo's shorter side, however small the maps are."""
_PROBES = 40_000
_NUDGE = 0.125
"""Of a pixel."""


@dataclass(frozen=True)
class Plan:
    sizes: dict[str, int]
    """Of the maps, for each material to recover."""
    spans: tuple[int, ...]
    """For each view, how many of the photo's pixels a side count as one."""
    all_shown: bool
    """Whether each of the materials is directly in view somewhere."""
    warnings: tuple[str, ...]


def look(stage: Stage, view: int, xs: Array, ys: Array) -> tuple[Array, Array]:
    """For a grid of image positions: the material there, and the pixels to a unit of UV."""
    position = mi.Point2f(*dr.meshgrid(upload(1.0 * xs), upload(1.0 * ys)))
    material, detail = _look(stage, dr.opaque(mi.UInt32, view), position)
    return np.array(material).reshape(len(ys), -1), np.array(detail).reshape(len(ys), -1)


def _look(stage: Stage, view: mi.UInt32, position: mi.Point2f) -> tuple[mi.Int32, mi.Float]:
    hits, distances = zip(
        *(
            first_hit(stage, stage.cameras.sight(view, position + mi.Point2f(step)))
            for step in ((0, 0), (_NUDGE, 0), (0, _NUDGE))
        ),
        strict=True,
    )
    lands = dr.isfinite(distances[0])
    here, right, below = (stage.geometry.point(hit, lands) for hit in hits)
    across, down = right.uv - here.uv, below.uv - here.uv
    area = dr.abs(across.x * down.y - across.y * down.x)
    smooth = (hits[0].triangle == hits[1].triangle) & (hits[0].triangle == hits[2].triangle)
    material = dr.select(lands, mi.Int32(here.material), NOTHING)
    detail = dr.select(lands & smooth & (area > 0), _NUDGE * dr.rsqrt(area), 0)
    dr.eval(material, detail)
    return material, detail


def plan(job: Job, effort: Effort, stage: Stage, views: Sequence[View]) -> Plan:
    names = np.array([material.name for material in job.scene.materials], object)
    details: list[dict[str, Array]] = []
    pixels: list[dict[str, float]] = []
    for index, view in enumerate(views):
        stride = max(math.sqrt(math.prod(view.size) / _PROBES), 1)
        material, detail = look(stage, index, *(np.arange(0.4, n, stride) for n in view.size))
        shown = set(names[np.unique(material[material != NOTHING])])
        where = {name: np.isin(material, np.flatnonzero(names == name)) for name in shown}
        details.append({name: detail[on & (detail > 0)] for name, on in where.items()})
        pixels.append({name: on.sum() * stride**2 * len(view.shots) for name, on in where.items()})

    in_view = {name for found in details for name in found}
    targets, warnings = _targets(job, in_view)
    total = sum(count for found in pixels for name, count in found.items() if name in targets)
    least_span = max(math.ceil(math.sqrt(total / effort.pixels)), 1)
    if least_span > 1:
        warnings.append(f"At this quality, the photos were used at 1/{least_span} of their size.")
    sizes = {
        name: job.settings.size
        or _resolved([found.get(name, []) for found in details], least_span, effort)
        for name in targets
    }
    spans = (
        min(max(_span(found, sizes), least_span), math.ceil(min(view.size) / FEWEST_PIXELS))
        for found, view in zip(details, views, strict=True)
    )
    return Plan(sizes, tuple(spans), in_view.issuperset(targets), tuple(warnings))


def _targets(job: Job, shown: set[str]) -> tuple[list[str], list[str]]:
    """The materials to recover, and warnings about those that are shown but left out."""
    if not shown:
        raise InputError(
            "No camera sees any mesh. Check where the cameras point, and their clipping."
        )
    if job.settings.materials:
        return list(dict.fromkeys(job.settings.materials)), []
    obstacles = {name: obstacle(job.scene, name) for name in sorted(shown)}
    for material in job.scene.materials:
        if material.name in shown and not material.principled and not obstacles[material.name]:
            obstacles[material.name] = (
                f'The material "{material.name}" is no Principled BSDF. '
                "Choose it by name to have one added."
            )
    problems = list(filter(None, obstacles.values()))
    if len(problems) == len(obstacles):
        refuse(problems)
    targets = [name for name, problem in obstacles.items() if not problem]
    return targets, [f"Not recovered: {problem}" for problem in problems]


def _resolved(details: Sequence[Array | list[float]], span: int, effort: Effort) -> int:
    """The power of two that gives a texel to a pixel where the material is seen well."""
    found = np.concatenate(details)
    if not len(found):
        return SMALLEST
    return int(
        np.clip(
            2 ** np.round(np.log2(np.percentile(found, 60) * effort.detail / span)),
            SMALLEST,
            effort.side,
        )
    )


def _span(details: dict[str, Array], sizes: dict[str, int]) -> int:
    """Pixels that are much finer than every texel cost time, and say no more than their mean."""
    ratios = [
        np.percentile(found, 10) / sizes[name]
        for name, found in details.items()
        if name in sizes and len(found)
    ]
    return int(min(ratios, default=0) / 1.5)
