"""How far the renders are from the photos, and the gradient and Hessian of that distance.

The loss is a weighted square of the *expected* render's residual. It stays unbiased under
Monte Carlo noise because its three factors have paths of their own:

- the weights come from earlier steps' renders,
- the residual from a render of its own,
- the derivative from the paths that DPPT replays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..model.shots import Shot
from ..optics.stokes import Stokes, add, scale, unpolarized
from ..tracing.derivatives import TexelDerivative
from ..tracing.device_scene import DeviceScene
from ..tracing.integrator import backpropagate_and_render, texel_derivatives
from ..tracing.sampling import Random, finite
from ..tracing.table import columns, packet, padded
from ..tracing.transfer import download_columns, upload
from .batches import PATHS, Batch, Batches
from .loss import Loss, shot_weights
from .parameters.maps import MapParameters
from .solvers.blocks import Blocks, Vector, triangle
from .tracer import Tracer, mean_of

GRADIENT_PATHS = 2
"""For each pixel and step. The residual gets more, as near the optimum it brings most noise."""
QUIET = 0.5
"""Of the residuals' own variance, what a step's paths may add. The steps' mean has far less."""
NOISE_REMOVED = 0.9
"""The share of the paths' noise that a denoised Hessian loses. The rest keeps it definite."""
MEMORY = 0.5
"""The share of the remembered render that each step keeps."""


@dataclass(frozen=True)
class Evaluation:
    gradient: Vector
    variance: float
    """The mean squared relative residual, less the part that is the renderer's own noise."""


@dataclass
class _Memory:
    """A running mean of the renders, and the loss that its residuals give."""

    renders: list[Stokes]
    loss: Loss
    misfits: Array


@dataclass(eq=False)
class Objective:
    """For one scene and one set of pixels. Each evaluation updates the weights of the next."""

    tracer: Tracer
    device_scene: DeviceScene
    parameters: MapParameters
    batches: Batches
    start: mi.Float
    """The maps whose render gives the first weights."""
    rough: bool = False
    """Whether steps may be twice as noisy, for less than half of the time."""

    def changed(self, **fields: Any) -> "Objective":
        """Another, which remembers no render."""
        return replace(self, **fields)

    @property
    def loss(self) -> Loss:
        return self._memory.loss

    @property
    def remembered(self) -> list[Stokes]:
        return self._memory.renders

    @property
    def misfits(self) -> Array:
        """Each shot's mean relative residual. NaN if it shows nothing."""
        return self._memory.misfits

    @cached_property
    def _memory(self) -> _Memory:
        batches = self.batches
        indices = range(len(batches.each))
        renders = [self._render_adaptively(self.start, k, self._paths) for k in indices]
        memory = _Memory(renders, Loss.of(batches.brightness, len(batches.shots)), np.zeros(0))
        for _ in range(4):
            sizes = self._blank_sizes()
            for pair in zip(batches.each, renders, strict=True):
                self.tracer.frozen(_add_sizes, memory.loss, *pair, sizes)
            _reweigh(memory, sizes, batches.shots)
        return memory

    def maps(self, values: Vector) -> mi.Float:
        return self.tracer.frozen(MapParameters.to_maps, self.parameters, values)

    def render(self, maps: mi.Float, batch: Batch, paths: int = 0) -> Stokes:
        return self.tracer.render(self.device_scene, maps, batch.pixels, paths or self._paths)

    def _render_adaptively(self, maps: mi.Float, batch: int, paths: int) -> Stokes:
        tracer, renderer = self.tracer, self.batches.renderers[batch]
        return mean_of(
            renderer.render(tracer.frozen, self.device_scene, maps, tracer.sampling(paths))
            for _ in range(tracer.repeats)
        )

    @property
    def _paths(self) -> int:
        tracer = self.tracer
        fewer = GRADIENT_PATHS if self.rough else tracer.enough_paths
        return min(tracer.paths, fewer) if tracer.repeats == 1 else tracer.paths

    def evaluate(self, maps: mi.Float) -> Evaluation:
        gradient, reviews, sizes = self.parameters.blank(), [], self._blank_sizes()
        tracer, frozen, paths = self.tracer, self.tracer.frozen, self._paths
        for index, (batch, remembered) in enumerate(self._pairs()):
            light = self._render_adaptively(maps, index, paths)
            fixed = self.device_scene, maps, batch.pixels
            adjoint = frozen(_adjoint, self.loss, batch, remembered, light)
            other = mean_of(
                frozen(backpropagate_and_render, *fixed, sampling, adjoint, gradient)
                for sampling in map(tracer.sampling, [GRADIENT_PATHS] * tracer.repeats)
            )
            self.remembered[index], found = frozen(
                _review, self.loss, batch, remembered, light, other, sizes
            )
            reviews.append(found)
        variance, noise = np.sum(list(map(download_columns, reviews)), axis=(0, 1), dtype=float)
        tracer.enough_paths = _enough_paths(variance, noise / (1 / paths + 1 / GRADIENT_PATHS))
        _reweigh(self._memory, sizes, self.batches.shots)
        share = dr.opaque(mi.Float, 1 / tracer.repeats)
        by_parameters = frozen(_chain, self.parameters, maps, gradient, share)
        return Evaluation(by_parameters, float(variance) / self.batches.count)

    def variance(self, robust: bool = False) -> float:
        """The residuals' at the start. Unless `robust` no value is an outlier, so that two
        objectives can be compared."""
        loss, total = self.loss if robust else replace(self.loss, scatter=mi.Float(1)), 0.0
        dr.make_opaque(loss)
        for pair in self._pairs():
            renders = [self.render(self.start, pair[0], self.tracer.paths) for _ in range(2)]
            _, sums = self.tracer.frozen(_review, loss, *pair, *renders, self._blank_sizes())
            total += sums.x[0]
        return total / self.batches.count

    def hessian(self, maps: mi.Float, denoised: bool = False) -> Blocks:
        """Each texel's block of the Gauss-Newton matrix, with its neighbours' share lumped in.

        Backpropagating noise that has the weights as its variance gives derivatives whose outer
        product is that matrix, on average. The product also holds the paths' own noise, which
        is harmless in a step but would overstate confidence; `denoised` takes most of it out.
        """
        size, texels = len(self.parameters.kinds), self.parameters.texels
        sums = dr.zeros(mi.Float, len(texels) * padded(triangle(size)))
        paths = min(max(self.tracer.repeats, 4 if denoised else 1), PATHS)
        for batch, remembered in self._pairs():
            probe = self.tracer.frozen(
                _probe, self.loss, batch, remembered, self.tracer.sampling(1).seed
            )
            first = self.tracer.frozen(
                texel_derivatives,
                self.device_scene,
                maps,
                batch.pixels,
                self.tracer.sampling(paths),
                probe,
            )
            self.tracer.frozen(_add_products, self.parameters, first, paths, denoised, sums)
        dr.eval(entries := columns(sums, triangle(size), texels))
        return Blocks.from_entries(entries, size)

    def _pairs(self) -> Iterator[tuple[Batch, Stokes]]:
        return zip(self.batches.each, self.remembered, strict=True)

    def _blank_sizes(self) -> mi.Float:
        return dr.zeros(mi.Float, 4 * len(self.batches.shots))


def _enough_paths(variance: float, noise: float) -> int:
    """`noise` is the variance of one path."""
    fewer = (count for count in (PATHS // 4, PATHS // 2) if noise / count < QUIET * variance)
    return next(fewer, PATHS)


def _reweigh(memory: _Memory, sizes: mi.Float, shots: Sequence[Shot]) -> None:
    typical, total, counts, _ = np.array(sizes).reshape(-1, 4).T
    plain = np.array([not shot.signed for shot in shots])
    scatter = dr.opaque(mi.Float, max(float(typical @ plain / max(counts @ plain, 1)), 1e-3))
    memory.misfits = np.where(counts > 0, total / counts.clip(1), np.nan)
    memory.loss = Loss(memory.loss.dark, scatter, upload(shot_weights(memory.misfits, shots)))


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
) -> tuple[Stokes, mi.Vector2f]:
    """The render to remember, and the sums for the variance and for both renders' noise.

    The noise of two independent renders cancels in the product of their residuals.
    """
    sums = mi.Vector2f(0)
    for reading in batch.readings:
        trust = loss.trust(reading, loss.residual(reading, remembered, remembered))
        first, second = (trust * loss.residual(reading, remembered, x) for x in (light, other))
        sums += mi.Vector2f(dr.dot(first, second), dr.squared_norm(first - second))
    updated = add(scale(remembered, MEMORY), scale(light, 1 - MEMORY))
    _add_sizes(loss, batch, updated, sizes)
    dr.eval(sums := finite(sums), updated, sizes)
    return updated, mi.Vector2f([dr.sum(part) for part in sums])


def _chain(
    parameters: MapParameters, maps: mi.Float, gradient: mi.Float, share: mi.Float
) -> Vector:
    return [finite(part) * share for part in parameters.chain_maps(gradient, maps)]


def _add_products(
    parameters: MapParameters, first: TexelDerivative, paths: int, denoised: bool, sums: mi.Float
) -> None:
    """A pixel's derivative is the sum of its paths', and each path adds a share of its square."""

    def over_pixel(parts: Vector) -> Vector:
        return parts if paths == 1 else [dr.repeat(dr.block_sum(p, paths), paths) for p in parts]

    own = parameters.chain(list(first.derivative), list(first.texel))
    squares = Blocks.outer(own).entries if denoised else []
    if paths > 1:
        dr.eval(own, squares)
    product = Blocks.outer(over_pixel(own))
    if denoised:
        noise = Blocks.from_entries(over_pixel(squares), len(own))
        product = (product + noise.times(-NOISE_REMOVED)).times(paths / (paths - NOISE_REMOVED))
    first.footprint.add(sums, packet([*map(finite, product.times(1 / paths).entries)]))
