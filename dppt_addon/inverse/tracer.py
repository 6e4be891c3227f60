"""Launching the integrator's kernels for a fit: recorded once, and each time with fresh noise."""

import math
from collections.abc import Iterable
from functools import reduce
from itertools import count

import drjit as dr
import mitsuba as mi
import numpy as np

from ..optics.stokes import Stokes, add, scale
from ..tracing.device_scene import DeviceScene
from ..tracing.freezer import Freezer
from ..tracing.integrator import render
from ..tracing.sampling import Sampling
from ..tracing.transfer import download_columns
from ..tracing.views import Pixels
from .batches import DARK, PATHS, Batches

MOST_NOISE, MOST_REPEATS = 0.05, 16
"""A step's launches are repeated, up to a limit, to bring a render's relative variance to this.

Noise in the residual multiplies noise in the derivative, so in noisy light few careful steps
get further than many quick ones.
"""

NOISE_PROBES = 4096
"""Pixels of a batch."""


class Tracer:
    def __init__(self, seed: int, paths: int = PATHS) -> None:
        self.frozen, self.paths, self.repeats = Freezer(), paths, 1
        self.enough_paths = paths
        """For a residual: fewer while the photos are far from the model anyway."""
        self._seeds = count(hash((seed, 1)))

    def reseed(self, number: int) -> None:
        """Change the random stream, so that a run that is resumed does not repeat its noise."""
        self._seeds = count(hash((next(self._seeds), number)))

    def sampling(self, paths: int) -> Sampling:
        return Sampling.of(paths, next(self._seeds))

    def render(self, scene: DeviceScene, maps: mi.Float, pixels: Pixels, paths: int = 0) -> Stokes:
        return mean_of(
            self.frozen(render, scene, maps, pixels, self.sampling(paths or self.paths))
            for _ in range(self.repeats)
        )

    def match_noise(self, scene: DeviceScene, maps: mi.Float, batches: Batches) -> None:
        """Choose the repeats by the relative variance of one render."""
        self.repeats, total = 1, 0.0
        for batch in (sampled := batches.each[:: len(batches.each) // 4 + 1]):
            pixels = batch.pixels.some(NOISE_PROBES)
            first, second = (
                download_columns(self.render(scene, maps, pixels)[0]) for _ in range(2)
            )
            relative = (first - second) / (first + second + 4 * DARK * batches.brightness)
            total += 2 * float(np.square(relative).mean())
        self.repeats = min(math.ceil(total / len(sampled) / MOST_NOISE), MOST_REPEATS) or 1


def mean_of(renders: Iterable[Stokes]) -> Stokes:
    first, *others = renders
    if not others:
        return first
    mean = scale(reduce(add, others, first), 1 / (1 + len(others)))
    dr.eval(mean)
    return mean
