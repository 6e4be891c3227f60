"""How far the renders are from the photos, and the gradient and curvature of that distance.

The loss is a weighted square of the *expected* render's residual. It stays unbiased under
Monte Carlo noise because its three factors never share a random number:

- the weights come from earlier steps' renders,
- the residual from a render of its own,
- the derivative from the paths that DPPT replays.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count

import drjit as dr
import mitsuba as mi
import numpy as np

from ..optics.stokes import Stokes, add, scale, unpolarized
from ..tracing.derivatives import Sensitivity
from ..tracing.freezer import Freezer
from ..tracing.pixels import backpropagate_and_render, render, sensitivities
from ..tracing.sampling import Random, Sampling, finite
from ..tracing.stage import Stage
from ..tracing.transfer import upload
from .batches import Batch, Batches
from .blocks import Blocks, Vector, columns, packet, padded, triangle
from .loss import Loss, shot_weights
from .unknowns import Unknowns

RESIDUAL_PATHS, GRADIENT_PATHS = 8, 2
"""For each pixel and step. Near the optimum, nearly all of the noise comes from the residual."""
MOST_NOISE, MOST_REPEATS = 0.05, 16
"""Both counts are multiplied, up to a limit, to bring a render's relative variance down to this.

Noise in the residual multiplies noise in the derivative, so in noisy light few careful steps
get further than many quick ones.
"""
NOISE_REMOVED = 0.9
"""From a denoised curvature. The rest keeps a noisy estimate positive definite."""
MEMORY = 0.5
"""The share of the remembered render that each step keeps."""


@dataclass(frozen=True)
class Evaluation:
    gradient: Vector
    variance: float
    """The mean squared relative residual, less the part that is the renderer's own noise."""


class Objective:
    def __init__(self, stage: Stage, unknowns: Unknowns, batches: Batches, seed: int) -> None:
        self.stage, self.unknowns, self.batches = stage, unknowns, batches
        self.loss = Loss.of(batches)
        self.misfits = np.zeros(batches.shots)
        """Each shot's mean relative residual."""
        self.remembered: list[Stokes] = []
        self.residual_paths, self.repeats = RESIDUAL_PATHS, 1
        self.frozen = Freezer()
        self._seeds = count(hash((seed, 1)))

    def like(self, stage: Stage, unknowns: Unknowns, batches: Batches) -> "Objective":
        """For other pixels of the same job, with the same recordings and weights of the shots."""
        other = Objective(stage, unknowns, batches, next(self._seeds))
        other.frozen, other.repeats, other.loss = self.frozen, self.repeats, self.loss
        return other

    def reseed(self, number: int) -> None:
        """So that a run that is resumed does not repeat its noise."""
        self._seeds = count(hash((next(self._seeds), number)))

    def sampling(self, paths: int) -> Sampling:
        return Sampling.of(paths, next(self._seeds))

    def maps(self, values: Vector) -> mi.Float:
        return self.frozen(Unknowns.to_maps, self.unknowns, values)

    def relight(self, stage: Stage, batches: Batches) -> None:
        """Take other lights and readings of the same pixels. A `restart` must follow."""
        self.stage, self.batches, self.loss = stage, batches, Loss.of(batches)

    def restart(self, maps: mi.Float) -> None:
        """Remember a render of these maps, and forget all earlier ones."""
        self.remembered = [self.render(maps, batch) for batch in self.batches.each]
        for _ in range(4):
            sizes = self._blank_sizes()
            for pair in self._pairs():
                self.frozen(_add_sizes, self.loss, *pair, sizes)
            self._reweigh(sizes)

    def evaluate(self, maps: mi.Float) -> Evaluation:
        gradient, sums, sizes = self.unknowns.blank(), mi.Float(0), self._blank_sizes()
        for index, (batch, remembered) in enumerate(self._pairs()):
            light = self.render(maps, batch)
            adjoint = self.frozen(_adjoint, self.loss, batch, remembered, light)
            other = _mean(
                self.frozen(
                    backpropagate_and_render,
                    self.stage,
                    maps,
                    batch.pixels,
                    self.sampling(GRADIENT_PATHS),
                    adjoint,
                    gradient,
                )
                for _ in range(self.repeats)
            )
            review = self.frozen(_review, self.loss, batch, remembered, light, other, sizes)
            self.remembered[index], sums = review[0], sums + review[1]
        self._reweigh(sizes)
        variance = float(sums[0]) / self.batches.count
        share = dr.opaque(mi.Float, 1 / self.repeats)
        found = self.frozen(_chain, self.unknowns, maps, gradient, share)
        return Evaluation(found, variance)

    def variance(self, maps: mi.Float) -> float:
        """That of `evaluate` with no value taken for an outlier, so that two can be compared."""
        self.restart(maps)
        loss, total = replace(self.loss, scatter=dr.opaque(mi.Float, 1)), 0.0
        for batch, remembered in self._pairs():
            renders = self.render(maps, batch), self.render(maps, batch)
            total += self.frozen(_review, loss, batch, remembered, *renders, self._blank_sizes())[
                1
            ][0]
        return total / self.batches.count

    def curvature(self, maps: mi.Float, denoised: bool = False) -> Blocks:
        """Each texel's block of the Gauss-Newton matrix, with its neighbours' share lumped in.

        Backpropagating noise that has the weights as its variance gives derivatives whose outer
        product is that matrix, on average. The product also holds the paths' own noise, which
        is harmless in a step but would overstate confidence; `denoised` takes most of it out.
        """
        size, texels = len(self.unknowns.kinds), self.unknowns.texels
        sums = dr.zeros(mi.Float, len(texels) * padded(triangle(size)))
        paths = min(max(self.repeats, 4 if denoised else 1), RESIDUAL_PATHS)
        for batch, remembered in self._pairs():
            probe = self.frozen(_probe, self.loss, batch, remembered, self.sampling(1).seed)
            first = self.frozen(
                sensitivities, self.stage, maps, batch.pixels, self.sampling(paths), probe
            )
            self.frozen(_add_products, self.unknowns, first, paths, denoised, sums)
        return Blocks.from_entries(columns(sums, triangle(size), texels), size)

    def match_noise(self) -> None:
        """Choose the paths for each step by the relative variance of one render."""
        total, batches = 0.0, self.batches.each
        for batch in (sampled := batches[:: len(batches) // 4 + 1]):
            first, second = (self.render(self.unknowns.stored, batch)[0] for _ in range(2))
            relative = (first - second) / (first + second + 4 * self.loss.dark)
            total += 2 * dr.mean(dr.mean(relative * relative))[0]
        self.repeats = min(math.ceil(total / len(sampled) / MOST_NOISE), MOST_REPEATS) or 1

    def render(self, maps: mi.Float, batch: Batch, paths: int = 0, times: int = 1) -> Stokes:
        return _mean(
            self.frozen(
                render, self.stage, maps, batch.pixels, self.sampling(paths or self.residual_paths)
            )
            for _ in range(times * self.repeats)
        )

    def _pairs(self) -> Iterator[tuple[Batch, Stokes]]:
        return zip(self.batches.each, self.remembered, strict=True)

    def _blank_sizes(self) -> mi.Float:
        return dr.zeros(mi.Float, 4 * (self.batches.shots + 1))

    def _reweigh(self, sizes: mi.Float) -> None:
        typical, total, counts, _ = np.array(sizes).reshape(-1, 4).T
        scatter = dr.opaque(mi.Float, max(float(typical.sum() / counts.sum()), 1e-3))
        self.misfits = np.where(counts > 0, total / counts.clip(1), np.nan)
        self.loss = Loss(self.loss.dark, scatter, upload(shot_weights(self.misfits)))


def _mean(renders: Iterable[Stokes]) -> Stokes:
    first, *others = renders
    if not others:
        return first
    mean = scale(reduce(add, others, first), 1 / (1 + len(others)))
    dr.eval(mean)
    return mean


def _rows(batch: Batch, factors: list[mi.Color3f]) -> Stokes:
    """The sum of each reading's analyzer times its factor."""
    total = unpolarized(mi.Color3f(0), len(batch.readings[0].analyzer))
    for reading, factor in zip(batch.readings, factors, strict=True):
        total = add(total, reading.row(factor))
    return total


def _adjoint(loss: Loss, batch: Batch, remembered: Stokes, light: Stokes) -> Stokes:
    factors = []
    for reading in batch.readings:
        root = dr.sqrt(loss.weight(reading, remembered))
        residual = root * (reading.of(light) - reading.value)
        factors.append(root * reading.discounted(reading.discounted(residual)))
    return _rows(batch, factors)


def _probe(loss: Loss, batch: Batch, remembered: Stokes, seed: mi.UInt32) -> Stokes:
    random = Random.seeded(seed, dr.arange(mi.UInt32, dr.width(batch.pixels)))
    signs = [mi.Color3f([random.one() - 0.5 for _ in range(3)]) for _ in batch.readings]
    sizes = [dr.sqrt(loss.weight(reading, remembered)) for reading in batch.readings]
    return _rows(
        batch,
        [
            size * r.discounted(dr.sign(sign))
            for size, r, sign in zip(sizes, batch.readings, signs, strict=True)
        ],
    )


def _add_sizes(loss: Loss, batch: Batch, remembered: Stokes, sizes: mi.Float) -> None:
    """For each shot, the sums for the scatter and for the misfit, and the count of its values.

    Repeating the first finds a normal distribution's deviation, among up to 30% outliers.
    """
    for reading in batch.readings:
        size = dr.abs(loss.residual(reading, remembered, remembered))
        terms = (1.27 * dr.minimum(size, 2.5 * loss.scatter), dr.minimum(size, 0.5))
        numbers = [*map(dr.sum, terms), dr.sum(dr.select(reading.used, 1.0, 0.0)), mi.Float(0)]
        dr.scatter_add(sizes, mi.ArrayXf(numbers), reading.shot)


def _review(
    loss: Loss, batch: Batch, remembered: Stokes, light: Stokes, other: Stokes, sizes: mi.Float
) -> tuple[Stokes, mi.Float]:
    """The render to remember, and the sum for the variance.

    The noise of two independent renders cancels in the product of their residuals.
    """
    products = sum(
        loss.residual(reading, remembered, light)
        * loss.residual(reading, remembered, other)
        * dr.square(loss.trust(reading, remembered))
        for reading in batch.readings
    )
    updated = add(scale(remembered, MEMORY), scale(light, 1 - MEMORY))
    _add_sizes(loss, batch, updated, sizes)
    return updated, dr.sum(finite(dr.sum(products)))


def _chain(unknowns: Unknowns, maps: mi.Float, gradient: mi.Float, share: mi.Float) -> Vector:
    return [finite(part) * share for part in unknowns.chain_maps(gradient, maps)]


def _add_products(
    unknowns: Unknowns, first: Sensitivity, paths: int, denoised: bool, sums: mi.Float
) -> None:
    """A pixel's derivative is the sum of its paths', and each path adds a share of its square."""

    def over_pixel(parts: Vector) -> Vector:
        return parts if paths == 1 else [dr.repeat(dr.block_sum(p, paths), paths) for p in parts]

    own = unknowns.chain(list(first.derivative), list(first.texel))
    product = Blocks.outer(over_pixel(own))
    if denoised:
        noise = Blocks.from_entries(over_pixel(Blocks.outer(own).entries), len(own))
        product = (product + noise.times(-NOISE_REMOVED)).times(paths / (paths - NOISE_REMOVED))
    first.footprint.add(sums, packet([*map(finite, product.times(1 / paths).entries)]))
