"""The light that does not come from lamps: emissive triangles and the world."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Scene, World
from ..optics.stokes import unpolarized
from .geometry import Geometry, SurfaceInteraction, area_vectors, corner_positions
from .materials import Materials
from .rays import Hit
from .sampling import EmitterSample, Random
from .table import Table
from .textures import repeat
from .transfer import upload


@dataclass
class EmissiveTriangles:
    """Emissive triangles, sampled in proportion to their power."""

    distribution: mi.DiscreteDistribution
    density: mi.Float
    """For each triangle, over area."""

    @classmethod
    def build(cls, scene: Scene) -> "EmissiveTriangles | None":
        radiance = np.array([np.abs(m.emission.pixels).mean() for m in scene.materials])
        radiance = np.concatenate([radiance[m.materials] * m.seen_by_bounces for m in scene.meshes])
        if not radiance.any():
            return None
        power = radiance * np.linalg.norm(area_vectors(corner_positions(scene.meshes)), axis=1)
        distribution = mi.DiscreteDistribution(upload(power))
        return cls(distribution, upload(radiance / power.sum()))

    def sample(
        self,
        geometry: Geometry,
        materials: Materials,
        view: mi.UInt32,
        position: mi.Vector3f,
        random: Random,
        components: int,
    ) -> EmitterSample:
        triangle = self.distribution.sample(random.one())
        hit = Hit(view, triangle, mi.warp.square_to_uniform_triangle(random.two()))
        point = geometry.point(hit)
        offset = point.position - position
        distance = dr.norm(offset)
        direction = offset / distance
        pdf = self.pdf(hit, point, direction, distance, mi.Bool(True))
        radiance = materials.emission(point, pdf > 0) / dr.maximum(pdf, 1e-20)
        slant = dr.maximum(dr.abs(dr.dot(point.face_normal, direction)), 1e-3)
        short = distance * (1 - 1e-4) - point.clearance / slant
        return EmitterSample(direction, short, unpolarized(radiance, components), pdf, triangle)

    def pdf(
        self,
        hit: Hit,
        point: SurfaceInteraction,
        direction: mi.Vector3f,
        distance: mi.Float,
        active: mi.Bool,
    ) -> mi.Float:
        cosine = dr.maximum(dr.abs(dr.dot(point.face_normal, direction)), 1e-6)
        density = dr.gather(mi.Float, self.density, hit.triangle, active)
        return dr.select(active, density * distance**2 / cosine, 0)


@dataclass
class Environment:
    """The world. A uniform one is not sampled: the BSDF's own samples suit it best."""

    colors: Table
    """The uniform part, stray light included, and what multiplies the image."""
    image: mi.Emitter | None

    @classmethod
    def build(cls, scene: Scene, image: mi.Emitter | None = None) -> "Environment | None":
        """`image` is that of an earlier sky for the same world."""
        world, gain = scene.world, np.array(scene.ambience.gain, float)
        has_image = world.radiance.size > 3 and world.radiance.any()
        uniform = scene.ambience.stray + gain * (0 if has_image else world.radiance[0, 0])
        if not (has_image or uniform.any()):
            return None
        if has_image and image is None:
            image = _panorama(world)
        size = np.array(world.radiance.shape[1::-1], float)
        axes = dict(zip("xyz", world.rotation.astype(float), strict=True))
        return cls(Table.of_rows([{"uniform": uniform, "gain": gain, "size": size, **axes}]), image)

    @property
    def gain(self) -> mi.Color3f:
        return mi.Color3f(self.colors.at(mi.UInt32(0)).gain)

    def sample(self, random: Random, components: int) -> EmitterSample:
        assert self.image is not None
        found, radiance = self.image.sample_direction(dr.zeros(mi.Interaction3f), random.two())
        radiance *= self.gain
        light = unpolarized(dr.select(found.pdf > 0, radiance, 0), components)
        return EmitterSample(
            found.d, mi.Float(dr.largest(mi.Float)), light, found.pdf, mi.UInt32(0)
        )

    def radiance(self, direction: mi.Vector3f, image_weight: mi.Float) -> mi.Color3f:
        uniform = mi.Color3f(self.colors.at(mi.UInt32(0)).uniform)
        if self.image is None:
            return uniform
        return uniform + self.pixel(direction) * self.gain * image_weight

    def pixel(self, direction: mi.Vector3f) -> mi.Color3f:
        assert self.image is not None
        interaction = dr.zeros(mi.SurfaceInteraction3f)
        interaction.wi = -direction
        return self.image.eval(interaction)

    def add(self, buffer: mi.Float, direction: mi.Vector3f, value: mi.Color3f) -> None:
        """The transpose of `pixel`, for a buffer with four floats to a pixel."""
        row = self.colors.at(mi.UInt32(0))
        x, y, z = (dr.dot(axis, direction) for axis in (row.x, row.y, row.z))
        across = (0.5 - dr.atan2(y, x) * dr.inv_two_pi) * row.size.x - 0.5
        position = mi.Vector2f(across, dr.safe_acos(z) * dr.inv_pi * (row.size.y - 1))
        corner = dr.floor(position)
        for step in (mi.Vector2f(x, y) for y in (0, 1) for x in (0, 1)):
            weight = dr.prod(1 - dr.abs(corner + step - position))
            column, line = mi.Vector2u(repeat(corner + step, row.size))
            index = line * mi.UInt32(row.size.x) + column
            dr.scatter_add(buffer, mi.ArrayXf([*(value * weight), mi.Float(0)]), index)

    def pdf(self, direction: mi.Vector3f) -> mi.Float:
        if self.image is None:
            return mi.Float(0)
        sample = dr.zeros(mi.DirectionSample3f)
        sample.d = direction
        return self.image.pdf_direction(dr.zeros(mi.Interaction3f), sample)


def _panorama(world: World) -> mi.Emitter:
    to_world = np.eye(4)
    # Mitsuba's panorama has +Y up and +Z in the middle, and Blender's +Z and +X.
    to_world[:3, :3] = world.rotation.T @ np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    return mi.load_dict(
        {
            "type": "envmap",
            "bitmap": mi.Bitmap(np.ascontiguousarray(world.radiance)),
            "to_world": mi.ScalarTransform4f(to_world.tolist()),
        }
    )
