"""The normal equations of the calibration, with the texels eliminated as in bundle adjustment.

A brighter flash and a darker albedo look alike, so a step in either alone gets nowhere. What
counts is the part of a change that no texel can imitate: for the flash, its highlights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.batches import PATHS, Reading, analyzers
from ..fitting.descent import NUDGE
from ..fitting.objective import Objective
from ..fitting.observations import Observations
from ..fitting.problem import Problem
from ..model.calibration import Calibration, Key, Quantity
from ..model.color import LUMINANCE
from ..model.scene import Array
from ..optics.stokes import Stokes
from ..tracing.budget import budget
from ..tracing.maps import Atlas
from ..tracing.pixels import Samples
from ..tracing.sampling import Sampling
from ..tracing.stage import Stage
from ..tracing.views import Pixels
from .slopes import Slopes

READINGS, MOST_RENDERS = 100_000, 4
"""Pixels times their photos, for one step. Fewer are rendered several times, against noise."""
INDEPENDENT, NOISY = 20_000, 0.03
"""A wrong model errs alike in many pixels, so no more values than these count as independent.

A residual above that of noisy photos is such an error, and then fewer do.
"""
CELL = 2
"""Pixels."""
UNLIKE_ALIKE = (0.8, 0.95)
LEAST_ERROR = 0.01
METAL_TRUST = 0.1
"""Metal is all highlight, which a small error in a normal changes more than any exposure."""


@dataclass(frozen=True, eq=False)
class Equations:
    information: Array
    gradient: Array


class Sampler:
    """Takes random cells of the surface, each with all the pixels that show it.

    Cells are about as large as pixels, whatever the maps' size. Each has its own unknowns here, so
    that what the maps have still to learn is not blamed on the calibration.
    """

    def __init__(self, problem: Problem, objective: Objective, observations: Observations) -> None:
        plan, span = problem.plan, CELL * np.median(problem.plan.spans)
        sizes = {name: max(round(plan.resolved.get(name, 0) / span), 1) for name in plan.sizes}
        self.holds_detail = any(2 * plan.sizes[name] > size for name, size in sizes.items())
        """Whether the maps can vary much within a cell."""
        stage = problem.stage.recovering(problem.job.scene, Atlas(sizes), ())
        found = (
            np.array(objective.frozen(_cells, stage, batch.pixels, objective.sampling(1)))
            for batch in objective.batches.each
        )
        self.observations, self.cells = (
            observations,
            np.concatenate(list(found))[: len(observations)],
        )
        others = np.flatnonzero(self.cells == 0)  # They show materials that are known.
        self.cells[others] = self.cells.max() + 1 + others // 16
        self.random = np.random.default_rng(problem.job.settings.seed)

    def take(self) -> tuple[Observations, Array]:
        """Also each pixel's cell, numbered from 0."""
        ranks = self.random.permutation(self.cells.max() + 1)[self.cells]
        count = min(READINGS // self.observations.shot.shape[1], budget.lanes // PATHS)
        rows = np.sort(np.argsort(ranks)[:count])
        return self.observations[rows], np.unique(self.cells[rows], return_inverse=True)[1]


def equations(
    problem: Problem, objective: Objective, maps: mi.Float, sampler: Sampler, keys: Sequence[Key]
) -> Equations:
    """The objective's loss must be that of these maps."""
    observed, cells = sampler.take()
    (batch,) = problem.batches(observed).each
    spare = dr.width(batch.pixels) - len(observed)  # The batch does not use them.
    rows = np.pad(np.arange(len(observed)), (0, spare), "edge")
    count, observed, cells = np.count_nonzero(observed.used), observed[rows], cells[rows]
    times = int(np.clip(READINGS // observed.shot.size, 1, MOST_RENDERS))
    remembered, one, other = (objective.render(maps, batch, times=n) for n in (1, times, times))
    slopes = Slopes(problem, objective, maps, batch.pixels)
    by_texel, by_light = slopes.by_texel, list(slopes.by_light(keys))
    trust = 1 - (1 - METAL_TRUST) * slopes.metallic
    place = {key: index for index, key in enumerate(keys)}
    unwanted, last = len(keys), len(keys) + 1
    groups = observed.view if sampler.holds_detail else np.arange(len(cells))
    sums, noise, within = _Sums(cells, groups, len(by_texel), last + 1), 0.0, 0.0

    def places(own: Sequence[Key | None], index: Array) -> Array:
        return np.array([place.get(key, unwanted) if key else unwanted for key in own])[index]

    for slot, reading in enumerate(batch.readings):
        root = np.array(dr.sqrt(objective.loss.weight(reading, remembered))) * trust
        root = root * _likeness(reading, remembered, root)
        rows, grey = analyzers(observed, problem.job.shots, slot), observed.grey[:, slot]

        def seen(
            stokes: Array, rows: Array = rows, grey: Array = grey, root: Array = root
        ) -> Array:
            color = np.einsum("kn,kcn->cn", rows[: len(stokes)], stokes)
            return np.asarray(np.where(grey, LUMINANCE @ color, color) * root)

        shared = [(seen(slope.stokes), places(slope.keys, observed.view)) for slope in by_light]
        for own, changed in _image_side(problem, observed, slot, rows):
            shared.append((seen(slopes.light, changed), places(own, observed.shot[:, slot])))
        first, second = (_residual(reading, own) * root for own in (one, other))
        residual = (first + second) / 2
        noise += float(np.square(first - second).sum()) / 4
        within += float(np.square(residual).sum() - np.square(sums.pooled(residual)).sum())
        shared.append((residual, np.full(len(cells), last)))
        sums.add([seen(slope.stokes) for slope in by_texel], shared)

    reduced = sums.reduced()
    freedom = max(count - len(by_texel) * (cells.max() + 1), count / 4)
    variance = (reduced[last, last] + within) / freedom + LEAST_ERROR**2
    variance *= max(count / INDEPENDENT, 1) * max((variance - noise / count) / NOISY**2, 1)
    return Equations(reduced[:unwanted, :unwanted] / variance, reduced[:unwanted, last] / variance)


def _likeness(reading: Reading, light: Stokes, root: Array) -> Array:
    """For each pixel, 1 if its photo is like the render but for a factor, and 0 if far from it.

    The best factor for a photo that is black, or of something else, is no exposure.
    """
    shot, photo, render = (
        np.array(reading.shot),
        *(np.array(c) * root for c in (reading.value, reading.of(light))),
    )
    both, *each = (
        np.bincount(shot, (a * b).sum(axis=0))
        for a, b in ((photo, render), (photo, photo), (render, render))
    )
    cosine = both / np.sqrt(np.prod(each, axis=0)).clip(1e-30)
    return np.asarray(np.interp(cosine, UNLIKE_ALIKE, (0, 1))[shot])


def _residual(reading: Reading, light: Stokes) -> Array:
    return np.array(reading.of(light) - reading.value)


def _image_side(
    problem: Problem, observed: Observations, slot: int, rows: Array
) -> Iterator[tuple[list[Key], Array]]:
    """For what needs no new render: each shot's key, and the derivative of its analyzer."""
    shots = problem.job.shots
    yield [Key("exposure", index) for index in range(len(shots))], rows
    quantities: tuple[Quantity, ...] = ("analyzer", "leak")
    for quantity in quantities:
        keys = [Key(quantity, "" if quantity == "leak" else index) for index in range(len(shots))]
        nudge = Calibration(dict.fromkeys(keys, NUDGE))
        nudged = [nudge.shot(replace(shot, lamps=()), index) for index, shot in enumerate(shots)]
        yield keys, (analyzers(observed, nudged, slot) - rows) / NUDGE


class _Sums:
    """Of the products of derivatives: texel with texel, texel with key, and key with key.

    A cell's pixels count once for each of their groups, which are the views if the maps have detail
    within it. Its unknowns cannot follow that, and a stronger flash would pass for its contrast.
    """

    def __init__(self, cells: Array, groups: Array, unknowns: int, keys: int) -> None:
        count = cells.max() + 1
        _, self.first, self.sighting = np.unique(
            groups.astype(np.int64) * count + cells, return_index=True, return_inverse=True
        )
        self.cells = cells[self.first]
        self.own = np.zeros((count, unknowns, unknowns))
        self.mixed = np.zeros((count, unknowns, keys))
        self.shared = np.zeros((keys, keys))

    def pooled(self, colors: Array) -> Array:
        """For each cell in each group, with as much noise as one pixel."""
        sums = np.array([np.bincount(self.sighting, channel) for channel in colors])
        return np.asarray(sums / np.sqrt(np.bincount(self.sighting)))

    def add(self, by_texel: list[Array], by_key: list[tuple[Array, Array]]) -> None:
        """Derivatives are (3 colours, pixels). One by a key comes with each pixel's key."""
        unknowns, keys = self.mixed.shape[1:]
        columns = np.stack([self.pooled(c) for c in (*by_texel, *(c for c, _ in by_key))]).T
        products = columns.swapaxes(1, 2) @ columns
        places, own = np.stack([place[self.first] for _, place in by_key], 1), slice(unknowns)
        rows = (self.cells[:, None] * unknowns + np.arange(unknowns))[..., None]
        for total, index, terms in (
            (self.own, rows * unknowns + np.arange(unknowns), products[:, own, own]),
            (self.mixed, rows * keys + places[:, None], products[:, own, unknowns:]),
            (
                self.shared,
                places[..., None] * keys + places[:, None],
                products[:, unknowns:, unknowns:],
            ),
        ):
            total += np.bincount(index.ravel(), terms.ravel(), total.size).reshape(total.shape)

    def reduced(self) -> Array:
        """The Schur complement."""
        unknowns, keys = self.mixed.shape[1:]
        if not unknowns:
            return self.shared
        factors = np.linalg.cholesky(
            self.own * (1 + 1e-9 * np.eye(unknowns)) + 1e-6 * np.eye(unknowns)
        )
        imitated = (np.linalg.inv(factors) @ self.mixed).reshape(-1, keys)
        return np.asarray(self.shared - imitated.T @ imitated)


def _cells(stage: Stage, pixels: Pixels, sampling: Sampling) -> mi.UInt32:
    footprint = Samples.of(stage, pixels.centres(), sampling).footprint(stage)
    return dr.select(footprint.valid, 1 + footprint.nearest(), 0)
