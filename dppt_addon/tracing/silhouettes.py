"""The share of the shape's gradient that comes from edges moving across what lies behind them.

Three kinds count: those that the camera sees, those that cast a lamp's shadow, and those that
hide the world or another surface. What the last two darken may be seen by way of other surfaces.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.frames import tangents
from ..optics.stokes import Rotation, Stokes, measure, scale
from .device_scene import DeviceScene
from .integrator import radiance
from .outline import Edges
from .paths import begin, first_hit
from .rays import Hit
from .records import Segment
from .sampling import Random, finite
from .shape_derivative import AttachedHit
from .sheets import filtered
from .views import CameraRay

BESIDE = 4e-3
"""Of a pixel: how far to either side of an edge the camera looks."""


@dataclass
class Adjoint:
    """Of one view's image, in which each square of `span` pixels is one."""

    light: Stokes
    coverage: mi.Float
    """By the share of a pixel that shows the deformable mesh."""
    size: mi.Vector2f
    span: mi.Float

    def at(self, position: mi.Point2f, active: mi.Bool) -> tuple[Stokes, mi.Float]:
        """For each unit of the photo's area."""
        place = mi.Vector2f(position) / self.span
        active = active & dr.all((place >= 0) & (place < self.size))
        index, share = (
            mi.UInt32(place.y) * mi.UInt32(self.size.x) + mi.UInt32(place.x),
            self.span**-2,
        )
        light = [dr.gather(mi.Color3f, part, index, active) for part in self.light]
        return scale(light, share), dr.gather(mi.Float, self.coverage, index, active) * share


def shows_deformable(scene: DeviceScene, face_of: mi.UInt32, camera_ray: CameraRay) -> mi.Float:
    hit, distance = first_hit(scene, camera_ray)
    return dr.select(
        dr.gather(mi.UInt32, face_of, hit.triangle, dr.isfinite(distance)) > 0, 1.0, 0.0
    )


def add_outlines(
    scene: DeviceScene,
    face_of: mi.UInt32,
    edges: Edges,
    adjoint: Adjoint,
    seed: mi.UInt32,
    gradient: mi.Float,
) -> None:
    view, valid = edges.hit.view, edges.weight > 0
    edge = AttachedHit(scene, edges.hit, None, mi.Bool(False), valid)
    attached, depth = scene.cameras.project(view, edge.point.position)
    position, point = dr.detach(attached), dr.detach(edge.point.position)
    along, outward = (_on_image(scene, view, point, v) for v in (edges.tangent, edges.outward))
    across = mi.Vector2f(along.y, -along.x)
    across = dr.mulsign(across, dr.dot(across, outward))
    row, by_coverage = adjoint.at(position, valid & (dr.detach(depth) > 0))

    def side(sign: int) -> mi.Float:
        camera_ray = scene.cameras.camera_ray(
            view, position + sign * BESIDE * adjoint.span * dr.normalize(across)
        )
        light = camera_ray.to_image(radiance(scene, None, camera_ray, _random(edges, seed)))
        return dr.sum(measure(row, light)) + by_coverage * shows_deformable(
            scene, face_of, camera_ray
        )

    gained = finite((side(-1) - side(1)) * edges.weight)
    dr.backward(gained * dr.dot(across, attached))
    edge.add_to(gradient)


def add_shadows(
    scene: DeviceScene,
    edges: Edges,
    lamp: mi.UInt32,
    source: mi.Vector3f,
    adjoint: Adjoint,
    bounces: int,
    seed: mi.UInt32,
    gradient: mi.Float,
) -> None:
    """The edges are seen from `source`, a point on the lamp or, for a sun, far toward it."""
    assert scene.lamps is not None
    edges = replace(edges, direction=-edges.direction)
    line = _Line(scene, edges, adjoint, bounces, _random(edges, seed), for_shadow=True)
    reach, distance = scene.lamps.rows.at(lamp).reach, dr.norm(source - line.start)
    ray = mi.Ray3f(line.onward, distance)
    lit = line.valid & ~scene.geometry.for_shadows.block(edges.hit.view, ray, line.valid)
    light = scene.lamps.intensity(lamp, line.start, ray.d, scene.components)
    light = scale(light, dr.select(lit, dr.select(reach > 0, reach, distance) ** -2, 0))
    light = filtered(scene.sheets, light, edges.hit.view, ray, distance, lit)
    line.add(light, distance, None, gradient)


def add_occlusions(
    scene: DeviceScene,
    edges: Edges,
    adjoint: Adjoint,
    bounces: int,
    seed: mi.UInt32,
    gradient: mi.Float,
) -> None:
    random, geometry = _random(edges, seed), scene.geometry
    line = _Line(scene, edges, adjoint, bounces, random, for_shadow=False)
    behind = replace(
        scene,
        depth=scene.depth - 1 - bounces,
        geometry=replace(geometry, for_camera=geometry.for_bounces),
    )
    far = dr.select(line.valid, dr.largest(mi.Float), 0)
    camera_ray = CameraRay(
        edges.hit.view, line.onward, mi.Float(0), far, Rotation(mi.Float(1), mi.Float(0))
    )
    hit, distance = first_hit(behind, camera_ray)
    backdrop = AttachedHit(scene, hit, None, mi.Bool(False), dr.isfinite(distance))
    line.add(radiance(behind, None, camera_ray, random), distance, backdrop, gradient)


class _Line:
    """From a surface that is `bounces` from the camera's view, past an edge, toward some light."""

    def __init__(
        self,
        scene: DeviceScene,
        edges: Edges,
        adjoint: Adjoint,
        bounces: int,
        random: Random,
        for_shadow: bool,
    ) -> None:
        view, valid, toward = edges.hit.view, edges.weight > 0, edges.direction
        self.edges, self.edge = edges, AttachedHit(scene, edges.hit, None, mi.Bool(False), valid)
        self.start = dr.detach(self.edge.point.position + edges.outward * self.edge.point.clearance)
        self.onward = mi.Ray3f(mi.Point3f(self.start), toward)
        back = mi.Ray3f(mi.Point3f(self.start), -toward)
        accelerator = scene.geometry.for_shadows if for_shadow else scene.geometry.for_bounces
        hit, self.gap = accelerator.nearest(view, back, valid)
        row, self.valid, ray = _importance(
            scene, adjoint, hit, toward, self.gap, valid, bounces, random
        )
        self.receiver = AttachedHit(scene, hit, ray, mi.Bool(True), self.valid)
        self.row = scale(row, edges.weight * dr.norm(dr.cross(edges.tangent, toward)))

    def add(
        self, light: Stokes, distance: mi.Float, end: AttachedHit | None, gradient: mi.Float
    ) -> None:
        """`light` comes from `distance` beyond the edge, and is lost where the edge moves out."""
        lost = dr.select(self.valid, finite(dr.sum(measure(self.row, light))), 0)
        share = finite(self.gap / (self.gap + distance))
        relative = self.edge.point.position - (1 - share) * self.receiver.point.position
        if end is not None:
            relative -= share * end.point.position
        dr.backward(-lost * dr.dot(self.edges.outward, relative))
        for moving in filter(None, (self.edge, self.receiver, end)):
            moving.add_to(gradient)


def _importance(
    scene: DeviceScene,
    adjoint: Adjoint,
    hit: Hit,
    toward: mi.Vector3f,
    gap: mi.Float,
    valid: mi.Bool,
    bounces: int,
    random: Random,
) -> tuple[Stokes, mi.Bool, mi.Ray3f | None]:
    """What the pixels make of light that comes to a hit from `gap` away, for each unit of its
    cross-section, by light tracing. Also where that is valid, and the camera's ray to the hit."""
    view, valid, ray = hit.view, valid & dr.isfinite(gap), None
    point = scene.geometry.point(hit, valid)
    if bounces:
        reverse = scene.materials.bsdf_at(point, toward, None)
        outgoing, sampled = reverse.sample(toward, random.one(), random.two())
        pdf = reverse.pdf(toward, outgoing)
        valid &= sampled & (pdf > 0)
        onward, distance = scene.geometry.for_bounces.nearest(view, point.ray(outgoing), valid)
        row, valid, _ = _importance(
            scene, adjoint, onward, -outgoing, distance, valid, bounces - 1, random
        )
        share = dr.dot(point.face_normal, outgoing) / pdf
    else:
        position, depth = scene.cameras.project(view, point.position)
        camera_ray = scene.cameras.camera_ray(view, position)
        first, _ = begin(scene, camera_ray, Random.seeded(view, view))
        valid &= (depth > 0) & first.lands & (first.end.triangle == hit.triangle)
        row = first.carry_row(camera_ray.to_image.inverse()(adjoint.at(position, valid)[0]))
        one, other = (
            _on_image(scene, view, point.position, v) for v in tangents(point.face_normal)
        )
        share, ray, outgoing = one.x * other.y - one.y * other.x, camera_ray.ray, -camera_ray.ray.d
    slant = dr.dot(point.face_normal, toward)
    valid &= slant * dr.dot(point.face_normal, outgoing) > 0
    bsdf = scene.materials.bsdf_at(point, outgoing, None)
    row = bsdf.scatter(outgoing, toward, dr.abs(share / slant)).transposed()(row)
    if scene.sheets is not None:
        between = scene.sheets.along(view, point.ray(toward), gap, valid)
        row = Segment(None, between, hit, valid, mi.Float(0)).carry_row(row)
    return row, valid, ray


def _on_image(
    scene: DeviceScene, view: mi.UInt32, point: mi.Vector3f, vector: mi.Vector3f
) -> mi.Vector2f:
    """How far a point's image moves, in pixels, for each unit of this vector."""
    attached = mi.Vector3f(dr.detach(point))
    dr.enable_grad(attached)
    dr.set_grad(attached, dr.detach(vector))
    return mi.Vector2f(dr.forward_to(scene.cameras.project(view, attached)[0]))


def _random(edges: Edges, seed: mi.UInt32) -> Random:
    return Random.seeded(seed, dr.arange(mi.UInt32, dr.width(edges.weight)))
