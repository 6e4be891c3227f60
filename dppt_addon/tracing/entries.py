"""Where the light that leaves a vertex from under the surface has entered it.

A vertex is first shaded as if that light had entered right there. `Entries` add the difference
that it makes to enter nearby, so only that difference is noisy. They are for sampled lights
alone, as light that has bounced has no edges to soften.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.bsdf import BSDF
from ..optics.frames import frame_around
from ..optics.stokes import Stokes, add, darkness, scale
from .device_scene import DeviceScene
from .geometry import SurfaceInteraction
from .rays import Hit
from .sampling import EmitterSample, Random
from .sheets import filtered


@dataclass
class Entry:
    hit: Hit
    found: mi.Bool
    """False if the material does not reach there."""
    normal: mi.Vector3f
    lit: list[mi.Bool]
    """By each light sample."""


@dataclass
class Entries:
    """Two on opposite sides of the vertex, so that a mere slope of the light adds no noise."""

    both: list[Entry]
    distance: mi.Float
    weight: mi.Float
    """One over the density of that distance."""
    directions: list[mi.Vector3f]
    lights: list[Stokes]
    """Of the light samples, with no shadow and no weight for MIS."""
    lit: list[mi.Bool]
    """Whether each of those reaches the vertex itself."""

    def difference(
        self, bsdf: BSDF, outgoing: mi.Vector3f, normals: list[mi.Vector3f], components: int
    ) -> Stokes:
        """To the light that leaves the vertex, if the entries have these `normals`."""

        def entering(normal: mi.Vector3f, lit: list[mi.Bool]) -> Stokes:
            total = darkness(components)
            for direction, light, on in zip(self.directions, self.lights, lit, strict=True):
                leaving = bsdf.beneath(outgoing, direction, normal, light)
                total = add(total, [dr.select(on, component, 0) for component in leaving])
            return total

        assert bsdf.subsurface is not None
        total, less = darkness(components), scale(entering(bsdf.normal, self.lit), -1)
        for entry, normal in zip(self.both, normals, strict=True):
            own = add(entering(normal, entry.lit), less)
            total = add(total, scale(own, dr.select(entry.found, 0.5, 0.0)))
        return scale(total, bsdf.subsurface.density(bsdf.albedo, self.distance) * self.weight)


def sample_entries(
    scene: DeviceScene,
    maps: mi.Float | None,
    hit: Hit,
    bsdf: BSDF,
    samples: list[EmitterSample],
    random: Random,
) -> Entries:
    """Points of the tangent plane, dropped onto the surface."""
    assert bsdf.subsurface is not None
    geometry, view, active = scene.geometry, hit.view, bsdf.subsurface.weight > 0
    point, distance = geometry.point(hit), bsdf.subsurface.sample(bsdf.albedo, random.two())
    up, height = dr.normalize(bsdf.smooth_normal), distance + 4 * point.clearance
    aside = (
        frame_around(up).to_world(mi.Vector3f(*dr.sincos(dr.two_pi * random.one()), 0)) * distance
    )

    def is_lit(at: SurfaceInteraction, one: EmitterSample, active: mi.Bool) -> mi.Bool:
        ray = mi.Ray3f(at.ray(one.direction), one.distance)
        faces = active & (dr.dot(at.normal, one.direction) * dr.dot(at.normal, up) > 0)
        return faces & ~geometry.for_shadows.block(view, ray, faces)

    def entry(offset: mi.Vector3f) -> Entry:
        probe = mi.Ray3f(mi.Point3f(point.position + offset + up * height), -up)
        own, drop = geometry.for_camera.nearest(view, mi.Ray3f(probe, 2 * height), active)
        at = geometry.point(own)
        found = dr.isfinite(drop) & (at.material == point.material)
        normal = scene.materials.bsdf_at(at, up, maps).normal
        return Entry(own, found, normal, [is_lit(at, one, found) for one in samples])

    density = dr.sum(bsdf.subsurface.density(bsdf.albedo, distance)) / 3
    return Entries(
        [entry(aside), entry(-aside)],
        distance,
        dr.select(density > 0, dr.rcp(density), 0),
        [one.direction for one in samples],
        [
            filtered(scene.sheets, one.light, view, point.ray(one.direction), one.distance, active)
            for one in samples
        ],
        [is_lit(point, one, active) for one in samples],
    )
