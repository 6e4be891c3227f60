"""The most probable corrections, under priors that allow each block to be exactly right.

A block is corrected only if the photos favour that by more than its prior odds, by the ratio of
the marginal likelihoods (Savage and Dickey's density ratio). So a scene that is right stays as it
is, and no number is reported that the photos do not show.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...model.scene import Array
from ..parameters.kind import Block

TAILS = 4
"""The degrees of freedom of the slab, a Student's t: one photo in a few dozen is far off."""
FEWEST_EXACT = 1 / 4
"""Of a family. Fewer are no sign that any is exact, as moving all together can make one so."""
PROOF = 20
"""A correction is made only if it is this many times as probable as none."""
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Estimate:
    values: list[Array]
    """For each block."""
    deviations: list[Array]
    """How far each value may be off, were its block corrected."""


def most_probable(
    blocks: Sequence[Block], hessian: Array, pull: Array, redundancy: Array, sparse: bool = True
) -> Estimate:
    """For the cost ½ xᵀ `hessian` x - `pull`ᵀ x, of all blocks' values x.

    For each block, `redundancy` is how many of the values in that cost count as one, since a
    model's errors do not average out as noise does. Unless `sparse`, no block is left exact.
    """
    ends = np.cumsum([len(block.directions) for block in blocks])
    places = np.split(np.arange(ends[-1]), ends[:-1])
    members: dict[str, list[int]] = {}
    for index, block in enumerate(blocks):
        members.setdefault(block.family or f"alone {index}", []).append(index)
    families = [_Family({k: blocks[k] for k in own}, sparse) for own in members.values()]
    for _ in range(_ROUNDS):
        slabs = {k: family.slab(k) for family in families for k in family.blocks}
        posterior = _Posterior(
            hessian, pull, places, [slabs[k] for k in sorted(slabs)], redundancy, blocks
        )
        for family in (family for family in families if family.to_centre):
            posterior.centre(family.to_centre)
        exact = posterior.select(families)
        for family in families:
            family.learn(posterior, exact)
    return Estimate([posterior.values(k) for k in range(len(blocks))], posterior.deviations)


class _Family:
    """The prior of blocks that are alike, or of one alone, as the photos so far have shaped it."""

    def __init__(self, blocks: dict[int, Block], sparse: bool) -> None:
        first = next(iter(blocks.values()))
        self.blocks, self.centred, self.odds = blocks, first.centred, first.exact_odds * sparse
        self.stated = {k: np.ones(len(b.directions)) * b.spread for k, b in blocks.items()}
        self.scale, self.tails = np.ones(len(first.directions)), dict.fromkeys(blocks, 1.0)
        self.to_centre: list[int] = []

    def slab(self, block: int) -> Array:
        return np.asarray(self.stated[block] * self.scale * self.tails[block])

    def learn(self, posterior: "_Posterior", exact: dict[int, float]) -> None:
        """A step of expectation maximization, in which the stated spread counts as one block.

        A field's many unknowns are mostly doubt, without which its spread would collapse.
        """
        off = {k: posterior.values(k) / self.stated[k] for k in self.blocks if k not in exact}
        if (count := len(self.blocks)) > 1:
            doubts = (np.square(posterior.deviations[k] / self.stated[k]) for k in off)
            squares = sum(np.square(x / self.tails[k]) for k, x in off.items()) + sum(doubts)
            self.scale = np.sqrt((squares + 1 + 0 * self.scale) / (len(off) + 1))
            likely = sum(exact.get(k, 0) < 0 for k in self.blocks)
            some = self.odds and likely >= FEWEST_EXACT * count
            self.odds = (likely + 1) / (count - likely + 1) if some else 0
            self.to_centre = list(self.blocks) if self.centred and 2 * likely < count else []
        for block, value in off.items():
            doubt = posterior.deviations[block] / self.stated[block] * (len(value) > 2 * TAILS)
            excess = (np.square(value) + np.square(doubt)) / np.square(self.scale)
            self.tails[block] = math.sqrt((TAILS + excess.sum()) / (TAILS + len(excess)))


class _Posterior:
    """A Gaussian over all values, in units of their slabs, on which blocks are fixed in turn."""

    def __init__(
        self,
        hessian: Array,
        pull: Array,
        places: list[Array],
        slabs: list[Array],
        redundancy: Array,
        blocks: Sequence[Block],
    ) -> None:
        self.places, self.slabs, self.redundancy = places, slabs, redundancy
        self.blocks = blocks
        self._refinements: dict[str, list[int]] = {}
        """By a block's name, the places of those that come after it."""
        for block, own in zip(blocks, places, strict=True):
            self._refinements.setdefault(block.after, []).extend(own.tolist())
        self._tolerances = np.concatenate(
            [b.tolerance / s for b, s in zip(blocks, slabs, strict=True)]
        )
        self.unit = np.concatenate([s / r**0.5 for s, r in zip(slabs, redundancy, strict=True)])
        precision = hessian * np.outer(self.unit, self.unit) + np.eye(len(pull))
        self._covariance = np.linalg.inv(precision)
        self._mean = self._covariance @ (pull * self.unit)
        self._removed, self._rank = np.empty((2 * len(pull), len(pull))), 0
        """The covariance is now less by the product of this one's first rows with themselves."""
        self._variances = self._covariance.diagonal() + 1e-14
        self._fixed = np.full(len(pull), np.nan)
        self.deviations = [self._deviation(index) for index in range(len(places))]

    def values(self, block: int) -> Array:
        at = self.places[block]
        return np.where(np.isnan(self._fixed[at]), self._mean[at] * self.unit[at], self._fixed[at])

    def centre(self, blocks: list[int]) -> None:
        """Hold these blocks' mean at zero, but for a hundredth of their spread."""
        for places in np.transpose([self.places[block] for block in blocks]):
            weights = self.unit[places] / np.linalg.norm(self.unit[places])
            self._observe(places, weights[None], np.zeros(1), 1e-4)

    def select(self, families: list[_Family]) -> dict[int, float]:
        """Fix the blocks that are exact, the last and weakest first, and those beyond a bound.

        Returns the former, each with its evidence.
        """
        exact: dict[int, float] = {}
        while True:
            rank = self._rank
            for family in reversed(families):
                free = list(filter(self._is_free, family.blocks))
                is_ranked = family.odds and len(free) > 1
                for index in sorted(free, key=self._evidence) if is_ranked else free:
                    self.deviations[index] = self._deviation(index)
                    block = family.blocks[index]
                    if block.all_or_none and (family.odds or not block.exact_odds):
                        self._decide(index, family.odds)
                    if block.all_or_none or not family.odds:
                        continue
                    size = np.abs(
                        self.values(index).clip(*block.bounds) / self.deviations[index]
                    ).max()
                    evidence = self._evidence_with_refinements(index) if size else -math.inf
                    if size < block.hint and evidence < math.log(PROOF * family.odds):
                        self._fix(self.places[index], np.zeros(len(self.places[index])))
                        exact[index] = evidence
            for family in families if self._rank == rank else ():
                for index, block in family.blocks.items():
                    bounded = self.values(index).clip(*block.bounds)
                    if (beyond := bounded != self.values(index)).any():
                        self._fix(self.places[index][beyond], bounded[beyond])
            if self._rank == rank:
                return exact

    def _decide(self, block: int, odds: float) -> None:
        """Between none and all, by the ratio of their likelihoods."""
        (value,), (deviation,) = self.values(block), self.deviations[block]
        whole = self.blocks[block].bounds[1]
        proven = not odds or (value - whole / 2) * whole / deviation**2 > math.log(PROOF * odds)
        self._fix(self.places[block], np.array([whole * proven]))

    def _is_free(self, block: int) -> bool:
        return bool(np.isnan(self._fixed[self.places[block]]).all())

    def _marginal(self, places: Array) -> Array:
        removed = self._removed[: self._rank, places]
        own = self._covariance[np.ix_(places, places)] - removed.T @ removed
        return np.asarray(own + 1e-14 * np.eye(len(places)))

    def _deviation(self, block: int) -> Array:
        at = self.places[block]
        variances = np.maximum(self._variances[at], 1e-14) + np.square(self._tolerances[at])
        return np.asarray(np.sqrt(variances) * self.slabs[block])

    def _evidence_with_refinements(self, block: int) -> float:
        """Those can stand in for much of it, but would be taken back along with it."""
        finer = self._refinements.get(self.blocks[block].name, ())
        kept = [place for place in finer if math.isnan(self._fixed[place])]
        alone = self._evidence(block)
        return max(alone, self._evidence(block, kept)) if kept else alone

    def _evidence(self, block: int, more: Sequence[int] = ()) -> float:
        """The logarithm of the Bayes factor for correcting it, and `more` places with it."""
        places = np.array([*self.places[block], *more])
        covariance = self._marginal(places) + np.diag(np.square(self._tolerances[places]))
        mean = self._mean[places]
        gained = mean @ np.linalg.solve(covariance, mean) / self.redundancy[block]
        return float(gained + np.linalg.slogdet(covariance)[1]) / 2

    def _fix(self, places: Array, values: Array) -> None:
        self._observe(places, np.eye(len(places)), values / self.unit[places], 0)
        self._fixed[places] = values

    def _observe(self, places: Array, sums: Array, values: Array, variance: float) -> None:
        """Condition on these sums of the `places` having these values."""
        done = self._removed[: self._rank]
        root = np.linalg.cholesky(
            sums @ self._marginal(places) @ sums.T + variance * np.eye(len(sums))
        )
        rows = np.linalg.solve(root, sums @ (self._covariance[places] - done[:, places].T @ done))
        self._mean += np.linalg.solve(root, values - sums @ self._mean[places]) @ rows
        self._removed[self._rank :][: len(rows)] = rows
        self._rank += len(rows)
        self._variances -= np.square(rows).sum(axis=0)
