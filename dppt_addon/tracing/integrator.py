"""Pixels' Stokes vectors and their derivatives: the two kernels that all else is built on.

A pixel is the mean over its square. Its Stokes vector is written in the image's basis and has
passed no analyzer, so one trace serves every analyzer.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, darkness, scale, unpolarized
from .checkpoints import replay_blocks, survey
from .derivatives import Derivatives, Gradients, TexelDerivative, add_by_angle
from .device_scene import DeviceScene
from .hybrid import across, fold_blocks, replay_hybrid
from .maps import Footprint
from .paths import begin, first_hit, first_rates, trace
from .replay import fold, replay
from .sampling import Random, Sampling, finite
from .views import CameraRay, Pixels

GOLDEN = 0.6180339887498949


@dataclass
class Samples:
    """One lane for each path. A pixel's paths are neighbours, and spread evenly over it."""

    pixel: mi.UInt32
    camera_ray: CameraRay
    random: Random
    ceiling: mi.Float

    @classmethod
    def of(
        cls, scene: DeviceScene, pixels: Pixels, sampling: Sampling, stratified: bool = True
    ) -> "Samples":
        """Unless they are `stratified`, a pixel's paths go on independently of each other."""
        lane = dr.arange(mi.UInt32, dr.width(pixels) * sampling.count)
        pixel = lane // sampling.opaque_count
        rank = lane - pixel * sampling.opaque_count
        lattice = mi.Point2f(1 / mi.Float(sampling.opaque_count), GOLDEN) * mi.Float(rank)
        shifted = lattice + Random.seeded(sampling.seed, ~pixel).two()
        stream = (pixel, rank) if stratified else (lane,)
        return cls.at(scene, pixels, pixel, shifted, Random.seeded(sampling.seed, *stream))

    @classmethod
    def at(
        cls,
        scene: DeviceScene,
        pixels: Pixels,
        pixel: mi.UInt32,
        place: mi.Point2f,
        random: Random,
    ) -> "Samples":
        """The fractional part of `place` says where in its pixel a path starts."""
        view, corner, span, ceiling = (
            dr.gather(type(field), field, pixel)
            for field in (pixels.view, pixels.corner, pixels.span, pixels.ceiling)
        )
        offset = scene.cameras.spread(view, place - dr.floor(place), span)
        disc = None
        if scene.cameras.have_aperture:
            disc = dr.select(span > 0, mi.warp.square_to_uniform_disk_concentric(random.two()), 0)
        camera_ray = scene.cameras.camera_ray(view, corner + span / 2 + offset, disc)
        return cls(pixel, camera_ray, random, ceiling)

    def footprint(self, scene: DeviceScene) -> Footprint:
        """The texels that the camera rays land on."""
        hit, distance = first_hit(scene, self.camera_ray)
        lands = dr.isfinite(distance)
        return scene.materials.footprint(scene.geometry.point(hit, lands), lands)

    def recorded(self, light: Stokes) -> Stokes:
        """What the paths add to their pixels."""
        light = [finite(component) for component in self.camera_ray.to_image(light)]
        return scale(light, dr.select(self.share(light[0]) > 0, 1, self.ceiling / dr.max(light[0])))

    def share(self, brightness: mi.Color3f) -> mi.Float:
        """Of a change in a path's light, what its pixel sees: none, if it is above the ceiling."""
        return dr.select(dr.max(brightness) <= self.ceiling, 1.0, 0.0)

    def rows(self, adjoint: Stokes, sampling: Sampling) -> Stokes:
        """From one for each pixel, the rows that measure the paths' light."""
        row = [dr.gather(mi.Color3f, component, self.pixel) for component in adjoint]
        return scale(
            self.camera_ray.to_image.inverse()(row), dr.rcp(mi.Float(sampling.opaque_count))
        )


def radiance(
    scene: DeviceScene, maps: mi.Float | None, camera_ray: CameraRay, random: Random
) -> Stokes:
    """What comes back along a ray, in its implicit basis."""
    first, state = begin(scene, camera_ray, random)
    if scene.replay.mode == "full":
        return first.carry(fold(trace(scene, maps, state), darkness(scene.components))[0])
    return first.carry(across(scene, maps, state, mi.UInt32(scene.depth))[0].light)


def render(scene: DeviceScene, maps: mi.Float | None, pixels: Pixels, sampling: Sampling) -> Stokes:
    samples = Samples.of(scene, pixels, sampling)
    light = samples.recorded(radiance(scene, maps, samples.camera_ray, samples.random))
    sampling.sign_off(samples.pixel)
    dr.eval(light)
    return pixel_means(light, sampling)


def backpropagate(
    scene: DeviceScene,
    maps: mi.Float | None,
    pixels: Pixels,
    sampling: Sampling,
    adjoint: Stokes,
    gradients: Gradients,
) -> None:
    """Add the derivative of the sum of `adjoint` times the pixels to the `gradients`.

    The adjoint must not come from the same random numbers, or their noise would correlate and
    bias the gradient.
    """
    _backpropagate(scene, maps, pixels, sampling, adjoint, gradients)
    dr.eval(gradients)


def backpropagate_and_render(
    scene: DeviceScene,
    maps: mi.Float,
    pixels: Pixels,
    sampling: Sampling,
    adjoint: Stokes,
    gradient: mi.Float,
) -> Stokes:
    """Add the derivative by the maps to `gradient`, and return the pixels as its paths see them."""
    light, _ = _backpropagate(scene, maps, pixels, sampling, adjoint, Gradients(gradient))
    dr.eval(light, gradient)
    return pixel_means(light, sampling)


def texel_derivatives(
    scene: DeviceScene, maps: mi.Float, pixels: Pixels, sampling: Sampling, adjoint: Stokes
) -> TexelDerivative:
    """Each path's derivative by the first recovered texel that it meets."""
    return _backpropagate(scene, maps, pixels, sampling, adjoint, Gradients(by_texel=True))[1]


def _backpropagate(
    scene: DeviceScene,
    maps: mi.Float | None,
    pixels: Pixels,
    sampling: Sampling,
    adjoint: Stokes,
    gradients: Gradients,
) -> tuple[Stokes, TexelDerivative]:
    # The Hessian's noise is told from the paths' own squares.
    samples = Samples.of(scene, pixels, sampling, stratified=not gradients.by_texel)
    first, state = begin(scene, samples.camera_ray, samples.random)
    row, derivatives = (
        samples.rows(adjoint, sampling),
        Derivatives(scene, maps, samples.camera_ray, gradients),
    )
    prefix, nothing = first.carry_row(row), darkness(scene.components)
    if scene.replay.mode == "full":
        subpath = trace(scene, maps, state)
        leaving, suffixes = fold(subpath, nothing)
        share = samples.share(first.carry(leaving)[0])
        derivative = replay(subpath, suffixes, scale(prefix, share), derivatives)
    elif scene.replay.mode == "exact":
        gauge = first.carry_row(unpolarized(mi.Color3f(1), scene.components))
        found = survey(scene, maps, state, prefix, gauge)
        share = samples.share(found.brightness + first.carry(nothing)[0])
        leaving, derivative = replay_blocks(found, share, derivatives)
    else:
        leaving, suffixes = fold_blocks(scene, maps, state)
        share = samples.share(first.carry(leaving)[0])
        derivative = replay_hybrid(state, suffixes, scale(prefix, share), derivatives)
    if gradients.angle is not None:
        rate = first_rates(scene, samples.camera_ray).carry(leaving)
        add_by_angle(scale(row, share), rate, gradients.angle)
    sampling.sign_off(samples.pixel)
    return samples.recorded(first.carry(leaving)), derivative


def pixel_means(light: Stokes, sampling: Sampling) -> Stokes:
    share = dr.rcp(mi.Float(sampling.opaque_count))
    return [
        mi.Color3f([dr.block_sum(channel, sampling.count) * share for channel in component])
        for component in light
    ]
