"""Exact replay of deep paths, in the memory of a short one.

The first pass leaves a checkpoint before every block of vertices: the path's state, and the prefix.
The second takes the blocks from last to first, so that each one's suffix is known, and traces,
folds and replays it. The last block is still in the cache, so short paths are traced only once.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, darkness, measure, scale
from .cache import Cache
from .derivatives import Derivatives, TexelDerivative
from .device_scene import DeviceScene
from .paths import PathState, extend, trial_vertex
from .records import Subpath, Vertex
from .replay import fold, replay


@dataclass
class Checkpoint:
    state: PathState
    prefix: Stokes


@dataclass
class Survey:
    last: Subpath
    checkpoints: Cache[Checkpoint]
    blocks: mi.UInt32
    brightness: mi.Color3f


@dr.syntax
def survey(
    scene: DeviceScene, maps: mi.Float | None, state: PathState, prefix: Stokes, gauge: Stokes
) -> Survey:
    """The first pass. `gauge` is the row that measures the path's brightness."""
    interval, state, prefix, gauge = scene.replay.interval, *dr.copy((state, prefix, gauge))
    vertices = Cache(trial_vertex(scene, maps, state), interval)
    checkpoints = Cache(Checkpoint(state, prefix), scene.depth // interval + 1)
    brightness, nothing = mi.Color3f(0), darkness(scene.components)
    while dr.hint(state.alive, exclude=[scene, maps, nothing]):
        place = state.index % interval
        checkpoints.write(state.index // interval, Checkpoint(state, prefix), place == 0)
        vertex, state = extend(scene, maps, state)
        vertices.write(place, vertex)
        brightness += measure(gauge, vertex.leaving(nothing))
        prefix, gauge = vertex.advanced(prefix), vertex.advanced(gauge)
    blocks = (state.index + interval - 1) // interval
    length = state.index - (dr.maximum(blocks, 1) - 1) * interval
    return Survey(Subpath(vertices, length), checkpoints, blocks, brightness)


@dr.syntax
def replay_blocks(
    found: Survey, share: mi.Float, derivatives: Derivatives
) -> tuple[Stokes, TexelDerivative]:
    """The second pass, with the prefixes times `share`. Also the light of the first vertex."""
    scene, vertices = derivatives.device_scene, found.last.vertices
    suffix, first, block = (
        darkness(scene.components),
        derivatives.nothing(),
        mi.UInt32(found.blocks),
    )
    suffixes = Cache(suffix, vertices.size)
    while dr.hint(block > 0, exclude=[found, derivatives, scene, share]):
        is_last = block == found.blocks
        block -= 1
        start = found.checkpoints.read(block)
        vertices = _retraced(derivatives, start.state, vertices, ~is_last)
        subpath = Subpath(vertices, dr.select(is_last, found.last.length, scene.replay.interval))
        suffix, suffixes = fold(subpath, suffix, suffixes)
        first = replay(subpath, suffixes, scale(start.prefix, share), derivatives).or_else(first)
    return suffix, first


@dr.syntax
def _retraced(
    derivatives: Derivatives, state: PathState, vertices: Cache[Vertex], active: mi.Bool
) -> Cache[Vertex]:
    place = mi.UInt32(0)
    while dr.hint(active & (place < vertices.size), exclude=[derivatives, active]):
        vertex, state = extend(derivatives.device_scene, derivatives.maps, state)
        vertices.write(place, vertex)
        place += 1
    return vertices
