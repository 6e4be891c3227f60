"""Step 1 of DPPT: trace a path from the camera, and keep a record of each vertex.

Directions, densities and MIS weights enter gradients as constants, which is unbiased for
parameters that move no edge.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.material import Surface
from ..optics.stokes import add, multiply, scale, unpolarized
from .cache import Cache, mapped
from .geometry import Point
from .rays import Hit
from .records import Beam, Rates, Segment, Stretch, Vertex, scatter_beams
from .sampling import Candidate, Random, power_heuristic
from .sheets import filtered
from .stage import Stage
from .views import Sight

LEAST_SURVIVAL = 0.05
"""Russian roulette spares some dark paths: behind a black texel, the derivative is not dark."""


@dataclass
class Head:
    """The end of a path that is still being traced. From a copy, it goes the same way again."""

    index: mi.UInt32
    before: Hit
    hit: Hit
    alive: mi.Bool
    outgoing: mi.Vector3f
    throughput: mi.Color3f
    random: Random


def begin(stage: Stage, sight: Sight, random: Random) -> tuple[Segment, Head]:
    """The camera's ray, and the path at its first vertex."""
    hit, distance = first_hit(stage, sight)
    first = _segment(stage, sight.ray, hit, distance, None, mi.Bool(True))
    alive = first.lands & (stage.depth > 1)
    return first, dr.copy(Head(mi.UInt32(0), hit, hit, alive, -sight.ray.d, mi.Color3f(1), random))


def first_hit(stage: Stage, sight: Sight) -> tuple[Hit, mi.Float]:
    """Clipping hides surfaces but no sheets, so a filter can stand right in front of a lens."""
    clipped = mi.Ray3f(mi.Ray3f(sight.ray(sight.near), sight.ray.d), sight.far - sight.near)
    hit, distance = stage.geometry.for_camera.nearest(
        sight.view, clipped, mi.Bool(True), coherent=True
    )
    return hit, distance + sight.near


def first_rates(stage: Stage, sight: Sight) -> Rates:
    """Those of the camera's ray."""
    turn = mi.Float(0)
    dr.enable_grad(turn)
    first = _segment(stage.turned(turn), sight.ray, *first_hit(stage, sight), None, mi.Bool(True))
    return _rates(turn, Rates([], first.emitted, first.sheets))


@dr.syntax
def trace(stage: Stage, maps: mi.Float | None, head: Head, most: int = 0) -> Stretch:
    """The rest of the path, or at `most` this many vertices of it."""
    most, length, head = most or max(stage.depth - 1, 1), mi.UInt32(0), dr.copy(head)
    vertices = Cache(trial_vertex(stage, maps, head), most)
    while dr.hint(head.alive & (length < most), exclude=[stage, maps]):
        vertex, head = extend(stage, maps, head)
        vertices.write(length, vertex)
        length += 1
    return Stretch(vertices, length)


def trial_vertex(stage: Stage, maps: mi.Float | None, head: Head) -> Vertex:
    """It shows which fields this scene's records have, and is never compiled."""
    return extend(stage, maps, dr.copy(head))[0]


def extend(stage: Stage, maps: mi.Float | None, head: Head) -> tuple[Vertex, Head]:
    """Shade the head of the path, and move it to the next surface."""
    if not stage.turns:
        return extend_as_it_is(stage, maps, head)
    turn = mi.Float(0)
    dr.enable_grad(turn)
    vertex, head = extend_as_it_is(stage.turned(turn), maps, head)
    rates = _rates(turn, Rates(vertex.direct, vertex.onward.emitted, vertex.onward.sheets))
    return replace(mapped(dr.detach, vertex), rates=rates), head


def _rates(turn: mi.Float, attached: Rates) -> Rates:
    dr.set_grad(turn, 1)
    dr.enqueue(dr.ADMode.Forward, turn)
    dr.traverse(dr.ADMode.Forward, flags=dr.ADFlag.ClearEdges)
    return mapped(dr.grad, attached)


def extend_as_it_is(stage: Stage, maps: mi.Float | None, head: Head) -> tuple[Vertex, Head]:
    """Without rates. What is attached in the stage stays so in the vertex."""
    point, outgoing, random = stage.geometry.point(head.hit), head.outgoing, head.random
    view, index = head.hit.view, head.index
    surface = stage.materials.surface_at(point, outgoing, maps)
    beams = [
        _connect(stage, view, point, surface, outgoing, candidate, index == 0)
        for candidate in _candidates(stage, view, point, random)
    ]

    incoming, valid = surface.sample(outgoing, random.one(), random.two())
    pdf = surface.pdf(outgoing, incoming)
    weight = dr.select(valid & (pdf > 0), dr.rcp(pdf), 0)
    throughput = head.throughput * surface.scatter(outgoing, incoming, weight).strength
    if surface.glass_ior is not None:
        # Radiance changes with the medium, but the path is no less important for it.
        crosses = dr.dot(incoming, surface.normal) < 0
        throughput *= dr.select(crosses, dr.square(surface.glass_ior), 1)
    survival = dr.select(index > 0, dr.clip(dr.max(throughput), LEAST_SURVIVAL, 1), 1)
    goes_on, has_room = (weight > 0) & (random.one() < survival), index + 2 < stage.depth
    if not stage.rays_find_light:
        goes_on &= has_room
    weight = dr.select(goes_on, weight / survival, 0)

    ray = point.ray(incoming)
    hit, distance = stage.geometry.for_bounces.nearest(view, ray, goes_on)
    vertex = Vertex(
        index=index,
        before=head.before,
        hit=head.hit,
        outgoing=outgoing,
        beams=beams,
        direct=scatter_beams(surface, outgoing, beams, stage.components),
        incoming=incoming,
        weight=weight,
        factor=surface.scatter(outgoing, incoming, weight),
        onward=_segment(stage, ray, hit, distance, pdf, goes_on),
    )
    alive = vertex.onward.lands & has_room
    return vertex, Head(index + 1, head.hit, hit, alive, -incoming, throughput / survival, random)


def _candidates(stage: Stage, view: mi.UInt32, point: Point, random: Random) -> list[Candidate]:
    """One for each kind of light, so that a dim sky adds no noise to a bright flash."""
    found, position, components = [], point.position, stage.components
    if stage.lamps is not None:
        found.append(stage.lamps.sample(view, position, random, components))
    if stage.glow is not None:
        surfaces = stage.geometry, stage.materials
        found.append(stage.glow.sample(*surfaces, view, position, random, components))
    if stage.sky is not None and stage.sky.image is not None:
        found.append(stage.sky.sample(random, components))
    return found


def _connect(
    stage: Stage,
    view: mi.UInt32,
    point: Point,
    surface: Surface,
    outgoing: mi.Vector3f,
    candidate: Candidate,
    first: mi.Bool,
) -> Beam:
    ray = mi.Ray3f(point.ray(candidate.direction), candidate.distance)
    pdf = surface.pdf(outgoing, candidate.direction)
    lit = (pdf > 0) & (dr.sum(dr.abs(candidate.light[0])) > 0)
    coherent = first if candidate.pdf is None else False  # Neighbouring rays to a single point.
    lit &= ~stage.geometry.for_shadows.block(view, ray, lit, coherent)
    light = scale(
        candidate.light, 1 if candidate.pdf is None else power_heuristic(candidate.pdf, pdf)
    )
    light = filtered(stage.sheets, light, view, ray, candidate.distance, lit)
    light = [dr.select(lit, component, 0) for component in light]
    return Beam(candidate.direction, candidate.distance, candidate.source, light)


def _segment(
    stage: Stage, ray: mi.Ray3f, hit: Hit, distance: mi.Float, pdf: mi.Float | None, active: mi.Bool
) -> Segment:
    """`pdf` is the density that the BSDF sampled the ray with, or None for a camera ray."""
    sheets = None if stage.sheets is None else stage.sheets.along(hit.view, ray, distance, active)
    radiance, lands, sky_weight = mi.Color3f(0), dr.isfinite(distance), mi.Float(0)
    if not stage.rays_find_light:
        return Segment(None, sheets, hit, lands, sky_weight)

    def weighted(other: mi.Float) -> mi.Float:
        return mi.Float(1) if pdf is None else power_heuristic(pdf, other)

    if "emission" in stage.materials.inputs:
        point = stage.geometry.point(hit, lands)
        other = 0 if stage.glow is None else stage.glow.pdf(hit, point, ray.d, distance, lands)
        radiance += stage.materials.emission(point, lands) * weighted(other)
    if stage.sky is not None:
        sky_weight = dr.select(active & ~lands, weighted(stage.sky.pdf(ray.d)), 0)
        radiance += dr.select(active & ~lands, stage.sky.radiance(ray.d, sky_weight), 0)
    emitted = unpolarized(radiance, stage.components)
    emitted = emitted if sheets is None else multiply(sheets, emitted)
    if pdf is not None and stage.lamps is not None and stage.lamps.found_by_rays:
        met = stage.lamps.met(hit.view, ray, distance, pdf, stage.sheets, active, stage.components)
        emitted = add(emitted, met)
    return Segment(emitted, sheets, hit, lands, sky_weight)
