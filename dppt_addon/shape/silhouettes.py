"""The share of the shape's gradient that comes from edges moving across what lies behind them.

Three kinds count: those that the camera sees, those that cast a lamp's shadow, and those that
hide the world or another surface from what the camera sees. Deeper ones are left out.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Rotation, Stokes, measure, scale
from ..tracing.paths import begin, first_hit
from ..tracing.pixels import radiance
from ..tracing.sampling import Random, finite
from ..tracing.shape_derivative import Moving
from ..tracing.sheets import filtered
from ..tracing.stage import Stage
from ..tracing.views import Sight
from .outline import Edges

BESIDE = 4e-3
"""Of a pixel: how far to either side of an edge the camera looks."""
_STEP = 2e-3
"""For derivatives of the projection, over the distance."""


@dataclass
class Adjoint:
    """Of one view's image, in which each square of `span` pixels is one."""

    light: Stokes
    coverage: mi.Float
    """By the share of a pixel that shows the clay."""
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


def shows_clay(stage: Stage, face_of: mi.UInt32, sight: Sight) -> mi.Float:
    hit, distance = first_hit(stage, sight)
    return dr.select(
        dr.gather(mi.UInt32, face_of, hit.triangle, dr.isfinite(distance)) > 0, 1.0, 0.0
    )


def add_outlines(
    stage: Stage,
    face_of: mi.UInt32,
    edges: Edges,
    adjoint: Adjoint,
    seed: mi.UInt32,
    gradient: mi.Float,
) -> None:
    view, valid = edges.hit.view, edges.weight > 0
    edge = Moving(stage, edges.hit, None, mi.Bool(False), valid)
    attached, depth = stage.cameras.project(view, edge.point.position)
    position, point = dr.detach(attached), dr.detach(edge.point.position)
    along, outward = (_on_image(stage, view, point, v) for v in (edges.tangent, edges.outward))
    across = mi.Vector2f(along.y, -along.x)
    across = dr.mulsign(across, dr.dot(across, outward))
    row, by_coverage = adjoint.at(position, valid & (dr.detach(depth) > 0))

    def side(sign: int) -> mi.Float:
        sight = stage.cameras.sight(
            view, position + sign * BESIDE * adjoint.span * dr.normalize(across)
        )
        light = sight.to_image(radiance(stage, None, sight, _random(edges, seed)))
        return dr.sum(measure(row, light)) + by_coverage * shows_clay(stage, face_of, sight)

    gained = finite((side(-1) - side(1)) * edges.weight)
    dr.backward(gained * dr.dot(across, attached))
    edge.add_to(gradient)


def add_shadows(
    stage: Stage,
    edges: Edges,
    lamp: mi.UInt32,
    source: mi.Vector3f,
    adjoint: Adjoint,
    gradient: mi.Float,
) -> None:
    """The edges are seen from `source`, a point on the lamp or, for a sun, far toward it."""
    assert stage.lamps is not None
    line = _Line(stage, replace(edges, direction=-edges.direction), adjoint, for_shadow=True)
    reach, distance = stage.lamps.rows.at(lamp).reach, dr.norm(source - line.start)
    ray = mi.Ray3f(line.onward, distance)
    lit = line.valid & ~stage.geometry.for_shadows.block(edges.hit.view, ray, line.valid, False)
    light = stage.lamps.intensity(lamp, line.start, ray.d, stage.components)
    light = scale(light, dr.select(lit, dr.select(reach > 0, reach, distance) ** -2, 0))
    light = filtered(stage.sheets, light, edges.hit.view, ray, distance, lit)
    line.add(light, distance, None, gradient)


def add_occlusions(
    stage: Stage, edges: Edges, adjoint: Adjoint, seed: mi.UInt32, gradient: mi.Float
) -> None:
    line, geometry = _Line(stage, edges, adjoint, for_shadow=False), stage.geometry
    behind = replace(
        stage, depth=stage.depth - 1, geometry=replace(geometry, for_camera=geometry.for_bounces)
    )
    far = dr.select(line.valid, dr.largest(mi.Float), 0)
    sight = Sight(edges.hit.view, line.onward, mi.Float(0), far, Rotation(mi.Float(1), mi.Float(0)))
    hit, distance = first_hit(behind, sight)
    backdrop = Moving(stage, hit, None, mi.Bool(False), dr.isfinite(distance))
    line.add(radiance(behind, None, sight, _random(edges, seed)), distance, backdrop, gradient)


class _Line:
    """From a surface that the camera sees, past an edge, toward some light."""

    def __init__(self, stage: Stage, edges: Edges, adjoint: Adjoint, for_shadow: bool) -> None:
        view, valid, toward = edges.hit.view, edges.weight > 0, edges.direction
        self.edges, self.edge = edges, Moving(stage, edges.hit, None, mi.Bool(False), valid)
        self.start = dr.detach(self.edge.point.position + edges.outward * self.edge.point.clearance)
        self.onward = mi.Ray3f(mi.Point3f(self.start), toward)
        back = mi.Ray3f(mi.Point3f(self.start), -toward)
        obstacles = stage.geometry.for_shadows if for_shadow else stage.geometry.for_bounces
        hit, self.gap = obstacles.nearest(view, back, valid)
        valid &= dr.isfinite(self.gap)
        point = stage.geometry.point(hit, valid)

        position, depth = stage.cameras.project(view, point.position)
        sight = stage.cameras.sight(view, position)
        first, _ = begin(stage, sight, Random.seeded(view, view))
        valid &= (depth > 0) & first.lands & (first.end.triangle == hit.triangle)
        valid &= dr.dot(point.face_normal, toward) * dr.dot(point.face_normal, sight.ray.d) < 0
        self.valid, self.receiver = valid, Moving(stage, hit, sight.ray, mi.Bool(True), valid)

        one, other = (
            _on_image(stage, view, point.position, v)
            for v in mi.coordinate_system(point.face_normal)
        )
        pixels = dr.abs((one.x * other.y - one.y * other.x) / dr.dot(point.face_normal, toward))
        share = edges.weight * pixels * dr.norm(dr.cross(edges.tangent, toward))
        row = first.carry_row(sight.to_image.inverse()(adjoint.at(position, valid)[0]))
        surface = stage.materials.surface_at(point, -sight.ray.d, None)
        self.row = surface.scatter(-sight.ray.d, toward, share).transposed()(row)
        if stage.sheets is not None:
            between = stage.sheets.along(view, point.ray(toward), self.gap, valid)
            self.row = replace(first, sheets=between).carry_row(self.row)

    def add(
        self, light: Stokes, distance: mi.Float, end: Moving | None, gradient: mi.Float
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


def _on_image(
    stage: Stage, view: mi.UInt32, point: mi.Vector3f, vector: mi.Vector3f
) -> mi.Vector2f:
    """How far a point's image moves, in pixels, for each unit of this vector."""
    step = _STEP * dr.abs(stage.cameras.project(view, point)[1])
    ahead, behind = (
        stage.cameras.project(view, point + sign * step * vector)[0] for sign in (1, -1)
    )
    return mi.Vector2f(ahead - behind) / (2 * step)


def _random(edges: Edges, seed: mi.UInt32) -> Random:
    return Random.seeded(seed, dr.arange(mi.UInt32, dr.width(edges.weight)))
