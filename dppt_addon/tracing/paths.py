"""Step 1 of DPPT: trace a path from the camera, and keep a record of each vertex.

Nothing here is differentiated. Directions, densities and MIS weights enter the gradient as
constants, which is unbiased for parameters that move no edge.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.material import Scattering, Surface
from ..optics.stokes import Stokes, add, multiply, scale, unpolarized
from .cache import Cache
from .geometry import Point
from .rays import Hit
from .sampling import Candidate, Random, power_heuristic
from .sheets import filtered
from .stage import Stage
from .views import Sight

LEAST_SURVIVAL = 0.05
"""Russian roulette spares some dark paths: behind a black texel, the derivative is not dark."""


@dataclass
class Segment:
    """A ray, with what happens to light on its way back along it."""

    emitted: Stokes | None
    """What arrives from the lamps and the world on the ray, and from the glow at its end."""
    sheets: mi.Matrix4f | None

    def carry(self, light: Stokes) -> Stokes:
        """What arrives, if `light` is scattered into the far end."""
        if self.sheets is not None:
            light = multiply(self.sheets, light)
        return light if self.emitted is None else add(light, self.emitted)

    def carry_row(self, row: Stokes) -> Stokes:
        return row if self.sheets is None else multiply(self.sheets.T, row)


@dataclass
class Beam:
    """A light sample that has passed its shadow ray, weighted for MIS."""

    direction: mi.Vector3f
    light: Stokes


@dataclass
class Vertex:
    hit: Hit
    beams: list[Beam]
    direct: Stokes
    """E in the paper: the beams, scattered toward the camera."""
    incoming: mi.Vector3f
    weight: mi.Float
    """One over the density of `incoming`, roulette included. 0 if the path ends here."""
    factor: Scattering
    """B in the paper: the BSDF for `incoming`, times `weight`."""
    onward: Segment


@dataclass
class Path:
    outgoing: mi.Vector3f
    """From the first vertex to the camera."""
    first: Segment
    vertices: Cache[Vertex]
    length: mi.UInt32


@dataclass
class _Head:
    """The end of a path that is still being traced."""

    hit: Hit
    alive: mi.Bool
    outgoing: mi.Vector3f
    throughput: mi.Color3f
    random: Random


@dr.syntax
def trace(stage: Stage, maps: mi.Float | None, sight: Sight, random: Random) -> Path:
    hit, distance = first_hit(stage, sight)
    first = _segment(stage, sight.ray, hit, distance, None, mi.Bool(True))
    head = _Head(hit, dr.isfinite(distance), -sight.ray.d, mi.Color3f(1), random)
    length, most = mi.UInt32(0), stage.depth - 1
    # A trial vertex shows which fields this scene's records have. It is never compiled.
    vertices = Cache(_extend(stage, maps, dr.copy(head), length)[0], max(most, 1))
    while dr.hint(head.alive & (length < most), exclude=[stage, maps]):
        vertex, head = _extend(stage, maps, head, length)
        vertices.write(length, vertex)
        length += 1
    return Path(-sight.ray.d, first, vertices, length)


def first_hit(stage: Stage, sight: Sight) -> tuple[Hit, mi.Float]:
    """Clipping hides surfaces but no sheets, so a filter can stand right in front of a lens."""
    clipped = mi.Ray3f(mi.Ray3f(sight.ray(sight.near), sight.ray.d), sight.far - sight.near)
    hit, distance = stage.geometry.for_camera.nearest(
        sight.view, clipped, mi.Bool(True), coherent=True
    )
    return hit, distance + sight.near


def _extend(
    stage: Stage, maps: mi.Float | None, head: _Head, index: mi.UInt32
) -> tuple[Vertex, _Head]:
    """Shade the head of the path, and move it to the next surface."""
    point, outgoing, random = stage.geometry.point(head.hit), head.outgoing, head.random
    view, footprint = head.hit.view, stage.materials.footprint(point)
    texel = None if maps is None else footprint.read(maps, stage.materials.width)
    surface = stage.materials.surface(point, outgoing, texel, footprint.valid)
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
    alive = (weight > 0) & (random.one() < survival)
    if not stage.rays_find_light:
        alive &= index + 2 < stage.depth
    weight = dr.select(alive, weight / survival, 0)

    ray = point.ray(incoming)
    hit, distance = stage.geometry.for_bounces.nearest(view, ray, alive)
    vertex = Vertex(
        hit=head.hit,
        beams=beams,
        direct=scatter_beams(surface, outgoing, beams, stage.components),
        incoming=incoming,
        weight=weight,
        factor=surface.scatter(outgoing, incoming, weight),
        onward=_segment(stage, ray, hit, distance, pdf, alive),
    )
    return vertex, _Head(hit, dr.isfinite(distance), -incoming, throughput / survival, random)


def scatter_beams(
    surface: Surface, outgoing: mi.Vector3f, beams: list[Beam], components: int
) -> Stokes:
    total = unpolarized(mi.Color3f(0), components)
    for beam in beams:
        total = add(total, surface.scatter(outgoing, beam.direction, mi.Float(1))(beam.light))
    return total


def _candidates(stage: Stage, view: mi.UInt32, point: Point, random: Random) -> list[Candidate]:
    """One for each kind of light, so that a dim sky adds no noise to a bright flash."""
    found, components = [], stage.components
    if stage.lamps is not None:
        found.append(stage.lamps.sample(view, point.position, random, components))
    if stage.glow is not None:
        found.append(
            stage.glow.sample(
                stage.geometry, stage.materials, view, point.position, random, components
            )
        )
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
    weight = 1 if candidate.pdf is None else power_heuristic(candidate.pdf, pdf)
    light = filtered(
        stage.sheets, scale(candidate.light, weight), view, ray, candidate.distance, lit
    )
    return Beam(candidate.direction, [dr.select(lit, component, 0) for component in light])


def _segment(
    stage: Stage,
    ray: mi.Ray3f,
    hit: Hit,
    distance: mi.Float,
    pdf: mi.Float | None,
    active: mi.Bool,
) -> Segment:
    """`pdf` is the density that the BSDF sampled the ray with, or None for a camera ray."""
    sheets = None if stage.sheets is None else stage.sheets.along(hit.view, ray, distance, active)
    if not stage.rays_find_light:
        return Segment(None, sheets)

    def weighted(other: mi.Float) -> mi.Float:
        return mi.Float(1) if pdf is None else power_heuristic(pdf, other)

    radiance, lands = mi.Color3f(0), dr.isfinite(distance)
    if "emission" in stage.materials.inputs:
        point = stage.geometry.point(hit, lands)
        other = 0 if stage.glow is None else stage.glow.pdf(hit, point, ray.d, distance, lands)
        radiance += stage.materials.emission(point, lands) * weighted(other)
    if stage.sky is not None:
        sky = stage.sky.radiance(ray.d, weighted(stage.sky.pdf(ray.d)))
        radiance += dr.select(active & ~lands, sky, 0)
    emitted = Segment(None, sheets).carry(unpolarized(radiance, stage.components))
    if pdf is not None and stage.lamps is not None and stage.lamps.have_area:
        met = stage.lamps.met(hit.view, ray, distance, pdf, stage.sheets, active, stage.components)
        emitted = add(emitted, met)
    return Segment(emitted, sheets)
