"""Step 1 of DPPT: trace a path from the camera, and keep a record of each vertex.

Directions, densities and MIS weights enter gradients as constants, which is unbiased for
parameters that move no edge.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.bsdf import BSDF
from ..optics.stokes import add, multiply, scale, unpolarized
from .cache import Cache, mapped
from .device_scene import DeviceScene
from .entries import sample_entries
from .geometry import SurfaceInteraction
from .rays import Hit
from .records import AngleDerivatives, LightSample, Segment, Subpath, Vertex, scatter_light_samples
from .sampling import EmitterSample, Random, power_heuristic
from .sheets import filtered
from .views import CameraRay

LEAST_SURVIVAL = 0.05
"""Russian roulette spares some dark paths: behind a black texel, the derivative is not dark."""


@dataclass
class PathState:
    """The end of a path that is still being traced. From a copy, it goes the same way again."""

    index: mi.UInt32
    before: Hit
    hit: Hit
    alive: mi.Bool
    outgoing: mi.Vector3f
    throughput: mi.Color3f
    random: Random


def begin(scene: DeviceScene, camera_ray: CameraRay, random: Random) -> tuple[Segment, PathState]:
    """The camera's ray, and the path at its first vertex."""
    hit, distance = first_hit(scene, camera_ray)
    first = _segment(scene, camera_ray.ray, hit, distance, None, mi.Bool(True))
    alive = first.lands & (scene.depth > 1)
    return first, dr.copy(
        PathState(mi.UInt32(0), hit, hit, alive, -camera_ray.ray.d, mi.Color3f(1), random)
    )


def first_hit(scene: DeviceScene, camera_ray: CameraRay) -> tuple[Hit, mi.Float]:
    """Clipping hides surfaces but no sheets, so a filter can stand right in front of a lens."""
    clipped = mi.Ray3f(
        mi.Ray3f(camera_ray.ray(camera_ray.near), camera_ray.ray.d),
        camera_ray.far - camera_ray.near,
    )
    hit, distance = scene.geometry.for_camera.nearest(camera_ray.view, clipped, mi.Bool(True))
    return hit, distance + camera_ray.near


def first_rates(scene: DeviceScene, camera_ray: CameraRay) -> AngleDerivatives:
    """The derivatives of the camera ray's light by a filter's angle."""
    turn = mi.Float(0)
    dr.enable_grad(turn)
    first = _segment(
        scene.turned(turn), camera_ray.ray, *first_hit(scene, camera_ray), None, mi.Bool(True)
    )
    return _rates(turn, AngleDerivatives([], first.emitted, first.sheets))


@dr.syntax
def trace(scene: DeviceScene, maps: mi.Float | None, state: PathState, most: int = 0) -> Subpath:
    """The rest of the path, or at `most` this many vertices of it."""
    most, length, state = most or max(scene.depth - 1, 1), mi.UInt32(0), dr.copy(state)
    vertices = Cache(trial_vertex(scene, maps, state), most)
    while dr.hint(state.alive & (length < most), exclude=[scene, maps]):
        vertex, state = extend(scene, maps, state)
        vertices.write(length, vertex)
        length += 1
    return Subpath(vertices, length)


def first_vertex(scene: DeviceScene, maps: mi.Float | None, state: PathState) -> Vertex:
    """With no loop around it, so that the ray that leaves it is traced only if it is used."""
    vertex = trial_vertex(scene, maps, state)
    return mapped(lambda array: dr.select(state.alive, array, dr.zeros(type(array))), vertex)


def trial_vertex(scene: DeviceScene, maps: mi.Float | None, state: PathState) -> Vertex:
    """Even where the path has ended. It shows which fields this scene's records have."""
    return extend(scene, maps, dr.copy(state))[0]


def extend(scene: DeviceScene, maps: mi.Float | None, state: PathState) -> tuple[Vertex, PathState]:
    """Shade the last vertex of the path, and move it to the next surface."""
    if not scene.turns:
        return extend_as_it_is(scene, maps, state)
    turn = mi.Float(0)
    dr.enable_grad(turn)
    vertex, state = extend_as_it_is(scene.turned(turn), maps, state)
    rates = _rates(
        turn, AngleDerivatives(vertex.direct, vertex.onward.emitted, vertex.onward.sheets)
    )
    return replace(mapped(dr.detach, vertex), rates=rates), state


def _rates(turn: mi.Float, attached: AngleDerivatives) -> AngleDerivatives:
    dr.set_grad(turn, 1)
    dr.enqueue(dr.ADMode.Forward, turn)
    dr.traverse(dr.ADMode.Forward, flags=dr.ADFlag.ClearEdges)
    return mapped(dr.grad, attached)


def extend_as_it_is(
    scene: DeviceScene, maps: mi.Float | None, state: PathState
) -> tuple[Vertex, PathState]:
    """Extend the path, with no derivatives by an angle. What is attached in the scene stays so."""
    point, outgoing, random = scene.geometry.point(state.hit), state.outgoing, state.random
    view, index = state.hit.view, state.index
    bsdf = scene.materials.bsdf_at(point, outgoing, maps)
    emitter_samples, entries = _emitter_samples(scene, view, point, random), None
    light_samples = [_connect(scene, view, point, bsdf, outgoing, one) for one in emitter_samples]
    direct = scatter_light_samples(bsdf, outgoing, light_samples, scene.components)
    if scene.materials.spreads:
        entries = sample_entries(scene, maps, state.hit, bsdf, emitter_samples, random)
        normals = [entry.normal for entry in entries.both]
        direct = add(direct, entries.difference(bsdf, outgoing, normals, scene.components))

    incoming, valid = bsdf.sample(outgoing, random.one(), random.two())
    pdf = bsdf.pdf(outgoing, incoming)
    weight = dr.select(valid & (pdf > 0), dr.rcp(pdf), 0)
    throughput = state.throughput * bsdf.scatter(outgoing, incoming, weight).strength
    if bsdf.glass_ior is not None:
        # Radiance changes with the medium, but the path is no less important for it.
        crosses = dr.dot(incoming, bsdf.normal) < 0
        throughput *= dr.select(crosses, dr.square(bsdf.glass_ior), 1)
    survival = dr.select(index > 0, dr.clip(dr.max(throughput), LEAST_SURVIVAL, 1), 1)
    goes_on, has_room = (weight > 0) & (random.one() < survival), index + 2 < scene.depth
    if not scene.rays_find_light:
        goes_on &= has_room
    weight = dr.select(goes_on, weight / survival, 0)

    ray = point.ray(incoming)
    hit, distance = scene.geometry.for_bounces.nearest(view, ray, goes_on)
    vertex = Vertex(
        index=index,
        before=state.before,
        hit=state.hit,
        outgoing=outgoing,
        light_samples=light_samples,
        direct=direct,
        incoming=incoming,
        weight=weight,
        factor=bsdf.scatter(outgoing, incoming, weight),
        onward=_segment(scene, ray, hit, distance, pdf, goes_on),
        entries=entries,
    )
    alive = vertex.onward.lands & has_room
    return vertex, PathState(
        index + 1, state.hit, hit, alive, -incoming, throughput / survival, random
    )


def _emitter_samples(
    scene: DeviceScene, view: mi.UInt32, point: SurfaceInteraction, random: Random
) -> list[EmitterSample]:
    """One for each kind of light, so that a dim sky adds no noise to a bright flash."""
    found, position, components = [], point.position, scene.components
    if scene.lamps is not None:
        found.append(scene.lamps.sample(view, position, random, components))
    if scene.glow is not None:
        surfaces = scene.geometry, scene.materials
        found.append(scene.glow.sample(*surfaces, view, position, random, components))
    if scene.sky is not None and scene.sky.image is not None:
        found.append(scene.sky.sample(random, components))
    return found


def _connect(
    scene: DeviceScene,
    view: mi.UInt32,
    point: SurfaceInteraction,
    bsdf: BSDF,
    outgoing: mi.Vector3f,
    emitter_sample: EmitterSample,
) -> LightSample:
    ray = mi.Ray3f(point.ray(emitter_sample.direction), emitter_sample.distance)
    pdf = bsdf.pdf(outgoing, emitter_sample.direction)
    lit = (pdf > 0) & (dr.sum(dr.abs(emitter_sample.light[0])) > 0)
    lit &= ~scene.geometry.for_shadows.block(view, ray, lit)
    light = scale(
        emitter_sample.light,
        1 if emitter_sample.pdf is None else power_heuristic(emitter_sample.pdf, pdf),
    )
    light = filtered(scene.sheets, light, view, ray, emitter_sample.distance, lit)
    light = [dr.select(lit, component, 0) for component in light]
    return LightSample(
        emitter_sample.direction, emitter_sample.distance, emitter_sample.source, light
    )


def _segment(
    scene: DeviceScene,
    ray: mi.Ray3f,
    hit: Hit,
    distance: mi.Float,
    pdf: mi.Float | None,
    active: mi.Bool,
) -> Segment:
    """`pdf` is the density that the BSDF sampled the ray with, or None for a camera ray."""
    sheets = None if scene.sheets is None else scene.sheets.along(hit.view, ray, distance, active)
    radiance, lands, sky_weight = mi.Color3f(0), dr.isfinite(distance), mi.Float(0)
    if not scene.rays_find_light:
        return Segment(None, sheets, hit, lands, sky_weight)

    def weighted(other: mi.Float) -> mi.Float:
        return mi.Float(1) if pdf is None else power_heuristic(pdf, other)

    if "emission" in scene.materials.inputs:
        point = scene.geometry.point(hit, lands)
        other = 0 if scene.glow is None else scene.glow.pdf(hit, point, ray.d, distance, lands)
        radiance += scene.materials.emission(point, lands) * weighted(other)
    if scene.sky is not None:
        sky_weight = dr.select(active & ~lands, weighted(scene.sky.pdf(ray.d)), 0)
        radiance += dr.select(active & ~lands, scene.sky.radiance(ray.d, sky_weight), 0)
    emitted = unpolarized(radiance, scene.components)
    emitted = emitted if sheets is None else multiply(sheets, emitted)
    if pdf is not None and scene.lamps is not None and scene.lamps.found_by_rays:
        met = scene.lamps.met(hit.view, ray, distance, pdf, scene.sheets, active, scene.components)
        emitted = add(emitted, met)
    return Segment(emitted, sheets, hit, lands, sky_weight)
