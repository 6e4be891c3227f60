"""The light that comes straight from the lights, by way of the first surface alone."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.bsdf import BSDF
from ..optics.stokes import Rotation, Stokes, add, multiply
from .device_scene import DeviceScene
from .entries import Entries
from .geometry import SurfaceInteraction
from .integrator import Samples
from .paths import begin, first_vertex
from .records import LightSample, scatter_light_samples
from .sampling import Sampling
from .shape_derivative import light_samples_from
from .views import Pixels


@dataclass
class Visibility:
    """What camera rays and their shadow rays have found. Kept, it needs no ray to be shaded."""

    view: mi.UInt32
    outgoing: mi.Vector3f
    to_image: Rotation
    sheets: mi.Matrix4f | None
    lands: mi.Bool
    point: SurfaceInteraction
    light_samples: list[LightSample]
    entries: Entries | None


def visibility(
    scene: DeviceScene, maps: mi.Float, pixels: Pixels, sampling: Sampling
) -> Visibility:
    samples = Samples.of(scene, pixels, sampling)
    first, state = begin(scene, ray := samples.camera_ray, samples.random)
    vertex, point = first_vertex(scene, maps, state), scene.geometry.point(state.hit, state.alive)
    lighting = vertex.light_samples, vertex.entries
    return Visibility(
        ray.view, state.outgoing, ray.to_image, first.sheets, state.alive, point, *lighting
    )


class DirectLight:
    """Shaded for any number of materials."""

    def __init__(self, scene: DeviceScene, maps: mi.Float, seen: Visibility) -> None:
        self._scene, self._seen, self.lands = scene, seen, seen.lands
        self.facing = dr.select(seen.lands, dr.abs(dr.dot(seen.point.normal, seen.outgoing)), 1)
        self.normal = dr.select(seen.lands, seen.point.normal, 0)
        self.footprint = scene.materials.footprint(seen.point, seen.lands)
        self.texel = list(self.footprint.read(maps, scene.materials.width))
        self.own = self.bsdf(self.texel)
        """With the maps as they are."""

    def bsdf(self, texel: list[mi.Float]) -> BSDF:
        seen = self._seen
        return self._scene.materials.bsdf(seen.point, seen.outgoing, texel, self.footprint.valid)

    def light(self, bsdf: BSDF, lamp_offset: mi.Vector3f | None = None) -> Stokes:
        """In the image's basis. The offset is 0, and may be attached for its derivative."""
        seen, samples, components = self._seen, self._seen.light_samples, self._scene.components
        if lamp_offset is not None:
            position = seen.point.position - lamp_offset
            samples = light_samples_from(self._scene, seen.view, samples, position)
        light = scatter_light_samples(bsdf, seen.outgoing, samples, components)
        if (entries := seen.entries) is not None:  # Their normals turn with this texel's.
            normals = [dr.normalize(e.normal + bsdf.normal - self.own.normal) for e in entries.both]
            light = add(light, entries.difference(bsdf, seen.outgoing, normals, components))
        return seen.to_image(light if seen.sheets is None else multiply(seen.sheets, light))
