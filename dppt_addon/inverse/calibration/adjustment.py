"""One Gauss-Newton step of bundle adjustment, for any blocks of parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...model.calibration import Key
from ...model.scene import Array
from ..loss import LEAST_ERROR, inlier_share, shot_weights
from ..parameters.kind import Block, Column, Constraint
from ..solvers.levenberg_marquardt import MISFIT
from ..solvers.schur import Elimination, Photo
from ..solvers.spike_and_slab import most_probable
from .linearization import Linearization
from .uncertainty import Doubts, Maps, coherence, redundancy, scatter


@dataclass(frozen=True, eq=False)
class Adjustment:
    values: dict[str, Array]
    """By name, for the blocks that the views say anything about."""
    deviations: dict[str, Array]
    change: float
    """Of the renders, as a share of their brightness: a mean in which the largest count most."""
    scatter: float
    """Of the relative residuals that are left."""
    coherent: float
    """The part of that which is no noise."""


def adjust(
    at: Linearization,
    doubts: Doubts,
    columns: Sequence[Column],
    constraints: Sequence[Constraint],
    blocks: Mapping[Block, Array],
    maps: Maps,
) -> Adjustment | None:
    """`blocks` has each one's values now. None if the columns have none of their keys."""
    photos, place = _photos(at, doubts, columns, blocks)
    solved = [block for block in blocks if any(key in place for d in block.directions for key in d)]
    if not solved:
        return None
    mix = np.concatenate([_matrix(block.directions, place) for block in solved]).T
    now = np.concatenate([blocks[block] for block in solved])
    known = _matrix([one.direction for one in constraints], place) @ mix
    known /= np.array([one.deviation for one in constraints]).reshape(-1, 1)
    wanted = np.array([one.change / one.deviation for one in constraints])

    extra = [doubts.extra[rows] for _, rows in at.windows.layers]
    precision = np.array([*at.texel_spreads, *[1] * (2 * doubts.geometric)]) ** -2.0
    elimination = Elimination(photos, [1 / (MISFIT**2 + own**2) for own in extra], precision)
    # Shading can pass for a motion that the alignment, which needs no maps, saw no sign of.
    first_motion = doubts.geometric and maps != "crude" and not now.any()
    step = np.zeros(len(now))
    for sparse in (False, True):  # The first finds the residuals that give the second its weights.
        left = elimination.residuals(mix @ step)
        if not (sparse or doubts.geometric):  # Or a photo that is far too dark would hardly count.
            left = list(map(Photo.unexplained, photos, left, elimination.roots))
        scatters = np.hypot([scatter(*pair) for pair in zip(left, extra, strict=True)], LEAST_ERROR)
        usual = float(np.median(scatters))
        noises = (
            np.hypot(max(own, usual), more) for own, more in zip(scatters, extra, strict=True)
        )
        weights = [
            inlier_share(rest, noise) / noise**2 for rest, noise in zip(left, noises, strict=True)
        ]
        elimination = Elimination(photos, weights, precision)
        hessian, gradient = elimination.normal_equations(len(place))
        counts = redundancy(
            at.windows, photos, left, weights, usual, solved, mix, maps, first_motion
        )
        hessian = mix.T @ hessian @ mix + known.T @ known * counts.max()
        gradient = mix.T @ gradient - known.T @ wanted * counts.max()
        estimate = most_probable(solved, hessian, hessian @ now - gradient, counts, sparse)
        step = np.concatenate(estimate.values) - now

    limits = np.concatenate([np.broadcast_to(b.step_limit, len(b.directions)) for b in solved])
    share, moved = 1 / max(np.abs(step / limits).max(), 1), mix @ (step * np.isfinite(limits))
    changes = [
        np.average(np.abs(photo.shared @ moved[photo.keys]), weights=weight)
        for photo, weight in zip(photos, weights, strict=True)
    ]

    shots = [at.job.shots[layer.shot] for layer, _ in at.windows.layers]
    return Adjustment(
        values={
            block.name: new + (blocks[block] - new) * (1 - share)
            for block, new in zip(solved, estimate.values, strict=True)
        },
        deviations={b.name: own for b, own in zip(solved, estimate.deviations, strict=True)},
        change=float(np.mean(np.power(shot_weights(scatters, shots) * changes, 4)) ** 0.25),
        scatter=usual,
        coherent=usual * coherence(at.windows, left, weights) ** 0.5,
    )


def _photos(
    at: Linearization, doubts: Doubts, columns: Sequence[Column], blocks: Mapping[Block, Array]
) -> tuple[list[Photo], dict[Key, int]]:
    """Each photo's relative residuals and Jacobians, and the index of each key that they have."""
    windows, unit = at.windows, doubts.unit
    # For the cameras a tie point may slide, or they would be held to where the maps have things.
    slides = map(at.change, windows.slides) if doubts.geometric else ()
    local = np.stack([*at.by_texel, *slides, unit], axis=2)[..., :-1] * unit[..., None]
    local[at.on_outline] = 0  # Or, for a camera that stays put, a dark rim would explain it.
    shared = np.stack([column.values for column in columns], axis=2) * unit[..., None]
    residual = (at.render - windows.value) * unit
    ties = windows.tie if doubts.geometric else windows.texel
    wanted = {key for block in blocks for direction in block.directions for key in direction}
    place: dict[Key, int] = {}
    photos = []
    for layer, rows in windows.layers:
        keys = {k: key for k, c in enumerate(columns) if (key := c.key_of(layer.shot)) in wanted}
        indices = np.array([place.setdefault(key, len(place)) for key in keys.values()], int)
        tie, own = ties[windows.window[rows]], shared[rows][..., list(keys)]
        photos.append(Photo(tie, local[rows], own, indices, residual[rows]))
    return photos, place


def _matrix(directions: Sequence[Mapping[Key, float]], place: Mapping[Key, int]) -> Array:
    matrix = np.zeros((len(directions), len(place)))
    for row, direction in zip(matrix, directions, strict=True):
        for key in direction.keys() & place.keys():
            row[place[key]] = direction[key]
    return matrix
