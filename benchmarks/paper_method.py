"""DPPT as its paper states it, on Mitsuba's own polarized plastic, fitted with Adam.

It takes scenes with no light but one point or spot lamp in each shot. Filters are ideal, and no ray
is traced through them. Mitsuba's wheels have no polarized RGB variant, so three of the spectral
one's wavelengths carry the colours. Use all of this inside `polarized()`.
"""

import time
from collections.abc import Sequence
from itertools import count
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import stock

from dppt.dppt_addon.model.scene import Array, Material, Scene
from dppt.dppt_addon.model.settings import MAPS
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.resampling import resized
from dppt.dppt_addon.tracing.maps import CHANNELS, by_map

PATHS, PHOTOS_PER_STEP, RATE, LAST_RATE = 4, 2, 0.02, 0.0006
UNDER_THE_COAT = 0.9082
"""The share of diffuse light that enters a plastic of index 1.5, which the albedo allows for."""


def polarized() -> Any:
    return mi.scoped_set_variant(mi.variant().replace("rgb", "spectral_polarized"))


class PaperMethod:
    def __init__(
        self, scene: Scene, shots: Sequence[Shot], size: tuple[int, int], texels: int, depth: int
    ) -> None:
        """The first material is the one to recover, with maps of `texels` a side."""
        self.shots, self.size, self.depth, self._seeds = shots, size, depth, count()
        self.maps = _texture(scene.materials[0], texels)
        textures = [self.maps, *(_texture(material, 2) for material in scene.materials[1:])]
        bsdfs = list(map(_plastic, textures))
        meshes = (stock.mesh(one, bsdfs[one.materials[0]]) for one in scene.meshes)
        parts = {f"mesh{k}": mesh for k, mesh in enumerate(meshes)}
        lamp = stock.lamp(*shots[0].lamps)
        lamp["intensity"] = {"type": "uniform", "value": lamp["intensity"]}
        self.scene = mi.load_dict({"type": "scene", "lamp": lamp, **parts}, False, False)
        self._target = mi.BSDFPtr(bsdfs[0])

    def photo(self, shot: Shot, paths: int) -> Array:
        """(height, width, 3)."""
        with dr.suspend_grad():
            light = _folded(self, *self._paths(shot, paths))[0]
        dr.eval(light)
        sums = [np.array(dr.block_sum(light[channel], paths)) for channel in range(3)]
        return np.asarray(np.stack(sums, axis=1).reshape(*self.size[::-1], 3) / paths)

    def backpropagate(self, shot: Shot, photo: Array, paths: int) -> None:
        """Add the gradient of half of the photo's squared error to the maps' tensor."""
        residual = np.pad(
            (self.photo(shot, paths) - photo).reshape(-1, 3) / paths, ((0, 0), (0, 1))
        )
        with dr.suspend_grad():
            ray, row, axis, random = self._paths(shot, paths)
            suffixes = _folded(self, ray, row, axis, mi.PCG32(random))[1]
            adjoint = dr.repeat(mi.UnpolarizedSpectrum(np.ascontiguousarray(residual.T)), paths)
            _replay(self, ray, [adjoint * entry for entry in row], axis, random, suffixes)
        dr.traverse(dr.ADMode.Backward)

    def fit(
        self, photos: Sequence[Array], solved: Sequence[str], seconds: float
    ) -> dict[str, Array]:
        began, random = time.time(), np.random.default_rng(0)
        adam = mi.ad.Adam(RATE, {"maps": mi.TensorXf(self.maps.tensor())}, mask_updates=True)
        pace, least = np.zeros((2, *adam["maps"].shape), np.float32)
        for name in solved:
            pace[..., CHANNELS[name]] = 1 / 2 if name == "normal" else 1
        least[..., CHANNELS["roughness"]] = 0.1
        pace, least = mi.TensorXf(pace), mi.TensorXf(least)
        while (done := (time.time() - began) / seconds) < 1:
            before = dr.detach(mi.TensorXf(adam["maps"]))
            first = PHOTOS_PER_STEP * random.integers(len(photos) // PHOTOS_PER_STEP)
            for index in range(first, first + PHOTOS_PER_STEP):
                self.maps.set_tensor(adam["maps"])
                self.backpropagate(self.shots[index], photos[index], PATHS)
            gradient = dr.grad(adam["maps"])
            dr.set_grad(adam["maps"], dr.select(dr.isfinite(gradient), gradient, 0))
            adam.set_learning_rate(RATE * (LAST_RATE / RATE) ** done)
            adam.step()
            adam["maps"] = dr.clip(dr.lerp(before, dr.detach(adam["maps"]), pace), least, 1)
        return by_map(np.array(adam["maps"]))

    def vertex(
        self, ray: mi.Ray3f, axis: mi.Vector3f, random: mi.PCG32, attached: bool
    ) -> tuple[list[Any], Any, mi.Ray3f, mi.Bool]:
        """The paper's E and B where the ray lands, the next ray, and whether there is one."""
        hit, context = self.scene.ray_intersect(ray), mi.BSDFContext()
        bsdf, lands = hit.bsdf(), hit.is_valid()
        lamp, light = self.scene.sample_emitter_direction(hit, _two(random), True, lands)
        lit = lands & (lamp.pdf > 0)
        incident = [
            dr.select(lit, light[0, 0] * part, 0) for part in _through_filter(-lamp.d, axis)
        ]
        with dr.resume_grad(when=attached):
            shaded = self._tilted(hit, bsdf == self._target)
            sample = bsdf.sample(context, dr.detach(shaded), random.next_float32(), _two(random))[0]
            onward = dr.detach(shaded.to_world(sample.wo))
            pdf = dr.detach(sample.pdf)
            goes_on = lands & (pdf > 0) & (dr.dot(onward, hit.n) > 0)
            scattering = []
            for direction, on in ((lamp.d, lit), (onward, goes_on)):
                local = shaded.to_local(direction)
                value = bsdf.eval(context, shaded, local, on)
                value = shaded.to_world_mueller(value, -local, shaded.wi)
                scattering.append(dr.select(on, value, mi.Spectrum(0)))
            direct = _times(scattering[0], incident)
            factor = scattering[1] * dr.select(goes_on, dr.rcp(pdf), 0)
        return direct, factor, hit.spawn_ray(onward), goes_on

    def _tilted(self, hit: mi.SurfaceInteraction3f, on: mi.Bool) -> mi.SurfaceInteraction3f:
        normal = mi.Vector3f(_texel(self.maps, hit)[CHANNELS["normal"]]) * 2 - 1
        tilted, outgoing = mi.SurfaceInteraction3f(hit), hit.to_world(hit.wi)
        normal = dr.select(on, dr.normalize(hit.to_world(normal)), hit.sh_frame.n)
        tilted.sh_frame = mi.Frame3f(normal)
        tilted.wi = tilted.to_local(outgoing)
        return tilted

    def _paths(self, shot: Shot, paths: int) -> tuple[mi.Ray3f, list[Any], mi.Vector3f, mi.PCG32]:
        """The camera's rays, the analyzer's rows, the lamp's filter axis and the random stream."""
        (width, height), camera, (lamp,) = self.size, shot.camera, shot.lamps
        parameters = mi.traverse(self.scene.emitters()[0])
        if "position" in parameters:
            parameters.update({"position": mi.Point3f(lamp.pose[:3, 3].tolist())})
        else:
            parameters.update({"to_world": mi.Transform4f(stock.facing(lamp.pose))})
        lane = dr.arange(mi.UInt32, width * height * paths)
        seed = dr.opaque(mi.UInt32, next(self._seeds))
        random = mi.PCG32(len(lane), *mi.sample_tea_32(seed, lane))
        left, right, bottom, top = camera.frame(width, height)
        x, y = mi.Point2f(lane // paths % width, lane // paths // width) + _two(random)
        across, up, back, origin = map(_opaque, camera.pose[:3].T)
        direction = across * dr.lerp(left, right, x / width) + up * dr.lerp(top, bottom, y / height)
        ray = mi.Ray3f(mi.Point3f(origin), dr.normalize(direction - back))
        ray.wavelengths = mi.UnpolarizedSpectrum(550)
        analyzer, polarizer = (
            _opaque(one.pose[:3, :2] @ (-np.sin(one.filter.angle), np.cos(one.filter.angle)))
            for one in (camera, lamp)
        )
        return ray, _through_filter(-ray.d, analyzer), polarizer, random


@dr.syntax
def _folded(
    method: PaperMethod, ray: mi.Ray3f, row: list[Any], axis: mi.Vector3f, random: mi.PCG32
) -> tuple[Any, list[Any]]:
    """What the analyzer lets through, and the cache of the light that leaves each vertex."""
    nothing = dr.zeros(mi.UnpolarizedSpectrum)
    lights = [dr.alloc_local(type(nothing), method.depth, nothing) for _ in range(4)]
    factors = dr.alloc_local(mi.Spectrum, method.depth)
    ray, index, alive = mi.Ray3f(ray), mi.UInt32(0), mi.Bool(True)
    while dr.hint(alive & (index + 1 < method.depth), exclude=[method, axis]):
        direct, factor, ray, alive = method.vertex(ray, axis, random, False)
        factors.write(factor, index)
        for part in range(4):
            lights[part].write(direct[part], index)
        index += 1
    leaving = [dr.zeros(mi.UnpolarizedSpectrum) for _ in range(4)]
    while index > 0:
        index -= 1
        leaving = _times(factors.read(index), leaving)
        for part in range(4):
            leaving[part] += lights[part].read(index)
            lights[part].write(leaving[part], index)
    light = _dot(row, leaving)
    return dr.select(dr.isfinite(light), light, 0), lights


@dr.syntax
def _replay(
    method: PaperMethod,
    ray: mi.Ray3f,
    prefix: list[Any],
    axis: mi.Vector3f,
    random: mi.PCG32,
    suffixes: list[Any],
) -> None:
    ray, index, alive = mi.Ray3f(ray), mi.UInt32(0), mi.Bool(True)
    while dr.hint(alive & (index + 1 < method.depth), exclude=[method, axis]):
        direct, factor, ray, alive = method.vertex(ray, axis, random, True)
        index += 1
        with dr.resume_grad():
            onward = _times(factor, [part.read(index) for part in suffixes])
            dr.backward_from(dr.sum(_dot(prefix, direct) + _dot(prefix, onward)))
        prefix = _times(dr.detach(factor).T, prefix)


def _texture(material: Material, side: int) -> mi.Texture2f:
    images = [resized(getattr(material, name).pixels, (side, side)) for name in MAPS]
    tensor = mi.TensorXf(np.dstack(images).astype(np.float32))
    return mi.Texture2f(tensor, use_accel=False, wrap_mode=dr.WrapMode.Repeat)


def _texel(maps: mi.Texture2f, hit: mi.SurfaceInteraction3f) -> list[mi.Float]:
    return list(maps.eval(mi.Point2f(hit.uv.x, 1 - hit.uv.y)))


def _plastic(maps: mi.Texture2f) -> mi.BSDF:
    class Input(mi.Texture):  # type: ignore[misc]
        """The albedo as a colour, and the microfacets' alpha as a number."""

        def eval(self, hit: mi.SurfaceInteraction3f, active: mi.Bool = True) -> Any:
            return (
                mi.UnpolarizedSpectrum(*_texel(maps, hit)[CHANNELS["albedo"]], 0) / UNDER_THE_COAT
            )

        def eval_1(self, hit: mi.SurfaceInteraction3f, active: mi.Bool = True) -> mi.Float:
            return dr.square(_texel(maps, hit)[CHANNELS["roughness"].start])

        def mean(self) -> float:
            return 1.0

    inputs = dict.fromkeys(("diffuse_reflectance", "alpha"), Input(mi.Properties()))
    return mi.load_dict(
        {"type": "pplastic", "distribution": "ggx", "int_ior": 1.5, "ext_ior": 1.0, **inputs}
    )


def _through_filter(direction: mi.Vector3f, absorbing: mi.Vector3f) -> list[mi.Float]:
    """The Stokes vector of a unit of light behind a polarizer, which is also its first row."""
    passing, basis = (
        dr.normalize(dr.cross(direction, absorbing)),
        mi.mueller.stokes_basis(direction),
    )
    along, across = dr.dot(passing, basis), dr.dot(passing, dr.cross(direction, basis))
    return [mi.Float(0.5), along * along - 0.5, along * across, mi.Float(0)]


def _times(matrix: Any, vector: list[Any]) -> list[Any]:
    return [_dot([matrix[row, column] for column in range(4)], vector) for row in range(4)]


def _dot(one: list[Any], other: list[Any]) -> Any:
    return sum(a * b for a, b in zip(one, other, strict=True))


def _two(random: mi.PCG32) -> mi.Point2f:
    return mi.Point2f(random.next_float32(), random.next_float32())


def _opaque(vector: Array) -> mi.Vector3f:
    return mi.Vector3f([dr.opaque(mi.Float, x) for x in vector.tolist()])
