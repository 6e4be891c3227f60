"""Exact replay of deep paths, in the memory of a short one.

The first pass leaves a checkpoint before every block of vertices: the path's head, and the prefix.
The second takes the blocks from last to first, so that each one's suffix is known, and traces,
folds and replays it. The last block is still in the cache, so short paths are traced only once.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, darkness, measure, scale
from .cache import Cache
from .derivatives import Derivatives, Sensitivity
from .paths import Head, extend, trial_vertex
from .records import Stretch, Vertex
from .replay import fold, replay
from .stage import Stage


@dataclass
class Checkpoint:
    head: Head
    prefix: Stokes


@dataclass
class Survey:
    last: Stretch
    checkpoints: Cache[Checkpoint]
    blocks: mi.UInt32
    brightness: mi.Color3f


@dr.syntax
def survey(
    stage: Stage, maps: mi.Float | None, head: Head, prefix: Stokes, gauge: Stokes
) -> Survey:
    """The first pass. `gauge` is the row that measures the path's brightness."""
    interval, head, prefix, gauge = stage.replay.interval, *dr.copy((head, prefix, gauge))
    vertices = Cache(trial_vertex(stage, maps, head), interval)
    checkpoints = Cache(Checkpoint(head, prefix), stage.depth // interval + 1)
    brightness, nothing = mi.Color3f(0), darkness(stage.components)
    while dr.hint(head.alive, exclude=[stage, maps, nothing]):
        place = head.index % interval
        checkpoints.write(head.index // interval, Checkpoint(head, prefix), place == 0)
        vertex, head = extend(stage, maps, head)
        vertices.write(place, vertex)
        brightness += measure(gauge, vertex.leaving(nothing))
        prefix, gauge = vertex.advanced(prefix), vertex.advanced(gauge)
    blocks = (head.index + interval - 1) // interval
    length = head.index - (dr.maximum(blocks, 1) - 1) * interval
    return Survey(Stretch(vertices, length), checkpoints, blocks, brightness)


@dr.syntax
def replay_blocks(
    found: Survey, share: mi.Float, derivatives: Derivatives
) -> tuple[Stokes, Sensitivity]:
    """The second pass, with the prefixes times `share`. Also the light of the first vertex."""
    stage, vertices = derivatives.stage, found.last.vertices
    suffix, first, block = (
        darkness(stage.components),
        derivatives.nothing(),
        mi.UInt32(found.blocks),
    )
    suffixes = Cache(suffix, vertices.size)
    while dr.hint(block > 0, exclude=[found, derivatives, stage, share]):
        is_last = block == found.blocks
        block -= 1
        start = found.checkpoints.read(block)
        vertices = _retraced(derivatives, start.head, vertices, ~is_last)
        stretch = Stretch(vertices, dr.select(is_last, found.last.length, stage.replay.interval))
        suffix, suffixes = fold(stretch, suffix, suffixes)
        first = replay(stretch, suffixes, scale(start.prefix, share), derivatives).or_else(first)
    return suffix, first


@dr.syntax
def _retraced(
    derivatives: Derivatives, head: Head, vertices: Cache[Vertex], active: mi.Bool
) -> Cache[Vertex]:
    place = mi.UInt32(0)
    while dr.hint(active & (place < vertices.size), exclude=[derivatives, active]):
        vertex, head = extend(derivatives.stage, derivatives.maps, head)
        vertices.write(place, vertex)
        place += 1
    return vertices
