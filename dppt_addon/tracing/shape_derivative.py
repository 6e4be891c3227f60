"""The derivative by the triangles' corners, where no edge is crossed.

The first vertex slides along the camera's ray. The others stay on their triangles, and the change
of solid angle that this brings is a factor of each ray. `shape.silhouettes` adds the edges' share.

The gradient has `CORNER_FLOATS` for each triangle, by the columns of `ATTACHED` in its row.
"""

from dataclasses import replace

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, measure, scale
from .rays import Hit
from .records import Beam, Vertex, scatter_beams
from .sampling import finite
from .stage import Stage
from .views import Sight

ATTACHED = tuple(f"{name}{corner}" for name in ("position", "normal") for corner in range(3))
CORNER_FLOATS = 24


class Moving:
    """A hit on a triangle whose corners are attached."""

    def __init__(
        self, stage: Stage, hit: Hit, ray: mi.Ray3f | None, slides: mi.Bool, active: mi.Bool
    ) -> None:
        geometry, self._triangle, self._active = stage.geometry, hit.triangle, active
        row = geometry.triangles.at(hit.triangle, active)
        self._attached = [getattr(row, name) for name in ATTACHED]
        dr.enable_grad(self._attached)
        corner, second, third = (
            geometry.on(row, replace(hit, barycentric=mi.Point2f(at)), active).position
            for at in ((0, 0), (1, 0), (0, 1))
        )
        along, across = second - corner, third - corner
        self.area = dr.cross(along, across)
        if ray is not None:
            side = dr.cross(mi.Vector3f(ray.o) - corner, ray.d)
            met = mi.Point2f(-dr.dot(side, across), dr.dot(side, along)) / dr.dot(self.area, ray.d)
            slid = dr.select(slides & active, met, 0)
            hit = replace(hit, barycentric=hit.barycentric + (slid - dr.detach(slid)))
        self.point = geometry.on(row, hit, active)

    def add_to(self, gradient: mi.Float) -> None:
        """Once something that depends on it has been backpropagated."""
        numbers = [number for column in self._attached for number in dr.grad(column)]
        padded = mi.ArrayXf([*numbers, *[mi.Float(0)] * (CORNER_FLOATS - len(numbers))])
        dr.scatter_add(gradient, finite(padded), self._triangle, self._active)


def add_by_corners(
    stage: Stage,
    maps: mi.Float | None,
    sight: Sight,
    vertex: Vertex,
    prefix: Stokes,
    suffix: Stokes,
    gradient: mi.Float,
) -> None:
    bounced, lands = vertex.index > 0, vertex.onward.lands
    before = Moving(stage, vertex.before, sight.ray, vertex.index == 1, bounced)
    here = Moving(stage, vertex.hit, sight.ray, ~bounced, mi.Bool(True))
    after = Moving(stage, vertex.onward.end, None, mi.Bool(False), lands)
    position = here.point.position
    outgoing = _following(vertex.outgoing, before.point.position - position, bounced)
    offset = dr.select(lands, after.point.position - position, vertex.incoming)
    incoming = _following(vertex.incoming, offset, lands)
    spread = _solid_angle(dr.select(lands, after.area, vertex.incoming), offset)

    surface = stage.materials.surface_at(here.point, outgoing, maps)
    beams = _beams(stage, vertex, position)
    direct = scatter_beams(surface, outgoing, beams, stage.components)
    factor = surface.scatter(outgoing, incoming, vertex.weight * spread)
    dr.backward(dr.sum(measure(prefix, add(direct, factor(vertex.onward.carry(suffix))))))
    for moving in (before, here, after):
        moving.add_to(gradient)


def _following(direction: mi.Vector3f, offset: mi.Vector3f, active: mi.Bool) -> mi.Vector3f:
    """`direction`, with the derivative of `offset`'s."""
    return dr.replace_grad(direction, dr.normalize(dr.select(active, offset, direction)))


def _solid_angle(area: mi.Vector3f, offset: mi.Vector3f) -> mi.Float:
    """1, with the derivative of the solid angle of an area vector at this offset."""
    return _relative(dr.abs(dr.dot(area, offset)) * dr.squared_norm(offset) ** -1.5)


def _relative(value: mi.Float) -> mi.Float:
    return dr.select(value > 0, value / dr.maximum(dr.detach(value), 1e-30), 1)


def _beams(stage: Stage, vertex: Vertex, position: mi.Vector3f) -> list[Beam]:
    """Toward points on the lights that stay where they are. The world's keep their direction."""
    beams, moved = list(vertex.beams), position - dr.detach(position)
    for index, source in enumerate(part for part in (stage.lamps, stage.glow) if part is not None):
        beam = beams[index]
        offset = beam.direction * beam.distance - moved
        direction = dr.normalize(offset)
        if stage.lamps is not None and source is stage.lamps:
            is_sun = stage.lamps.rows.at(beam.source).reach > 0
            offset = dr.select(is_sun, dr.detach(offset), offset)
            direction = dr.normalize(offset)
            own = stage.lamps.intensity(beam.source, position, direction, stage.components)
            unit = scale(own, dr.rcp(dr.maximum(dr.sum(own[0]), 1e-30)))
            light = scale(beam.light, _relative(dr.sum(own[0]) / dr.squared_norm(offset)))
            if stage.sheets is None:  # Its polarization turns with the ray, and with the basis.
                turning = [(part - dr.detach(part)) * dr.sum(beam.light[0]) for part in unit]
                light = add(light, turning)
        else:
            hit = Hit(vertex.hit.view, beam.source, mi.Point2f(0))
            light = scale(beam.light, _solid_angle(stage.geometry.point(hit).face_normal, offset))
        beams[index] = replace(beam, direction=direction, light=light)
    return beams
