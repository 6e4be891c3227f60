"""Which suspects the photos convict, and by how much each is off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..model.calibration import Key
from ..model.scene import Array
from .suspects import Suspect


@dataclass(frozen=True, eq=False)
class Verdict:
    changes: Array
    """For each key."""
    convicted: list[str]
    power_deviation: float
    """How well the photos fix the overall strength of the light, as a share of it."""


def judge(
    suspects: Sequence[Suspect], keys: Sequence[Key], information: Array, pull: Array
) -> Verdict:
    """For the cost ½ xᵀ `information` x - `pull`ᵀ x, of changes x to the keys.

    The last doubtful suspect is cleared, and the rest judged again, until all are clearly needed.
    So a scene that is right stays exactly as it is.
    """
    place = {key: index for index, key in enumerate(keys)}
    owners = np.repeat(np.arange(len(suspects)), [len(one.directions) for one in suspects])
    mix = np.zeros((len(keys), len(owners)))
    for column, direction in enumerate(d for one in suspects for d in one.directions):
        mix[[place[key] for key in direction], column] = list(direction.values())
    mix *= np.array([one.spread for one in suspects])[owners]
    precision, force = mix.T @ information @ mix + np.eye(len(owners)), mix.T @ pull

    kept = list(range(len(suspects)))
    while True:
        free = np.isin(owners, kept)
        covariance = np.linalg.inv(precision[np.ix_(free, free)])
        found, doubtful = covariance @ force[free], []
        for index in kept:
            own, suspect = owners[free] == index, suspects[index]
            evidence = found[own] @ np.linalg.solve(covariance[np.ix_(own, own)], found[own])
            change = mix[:, owners == index] @ found[own]
            size = change.max() if suspect.positive else np.abs(change).max()
            needed = own.sum() ** 0.5 + suspect.evidence - 1
            if evidence**0.5 < needed or size <= suspect.negligible:
                doubtful.append(index)
        if not doubtful:
            break
        kept.remove(doubtful[-1])

    power = np.array([one.name == "power" for one in suspects])[owners]
    deviation = np.inf
    if power.any():
        variances = np.linalg.inv(precision[np.ix_(free | power, free | power)]).diagonal()
        deviation = variances[power[free | power]][0] ** 0.5 * np.abs(mix[:, power]).max()
    return Verdict(mix[:, free] @ found, [suspects[index].name for index in kept], float(deviation))
