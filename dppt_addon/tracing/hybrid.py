"""The paper's hybrid replay: a suffix for every k-th vertex, and a three-way rule between them.

Within a block, the suffix comes from dividing the block's first vertices out of its light. That
is done on S0 alone where they have depolarized it, by their matrix where that has a safe inverse,
and else by tracing on to the next checkpoint. The first way is an approximation.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..model.settings import Replay
from ..optics.stokes import Stokes, add, darkness, measure, scale
from .cache import Cache
from .derivatives import Derivatives, TexelDerivative
from .device_scene import DeviceScene
from .paths import PathState, extend
from .records import Vertex
from .sampling import finite


@dataclass
class Transfer:
    """What some vertices do to the light behind them: a Mueller matrix, and light of their own."""

    rows: list[Stokes]
    light: Stokes

    @classmethod
    def identity(cls, components: int) -> "Transfer":
        sides = range(components)
        return cls(
            [[mi.Color3f(float(i == j)) for j in sides] for i in sides], darkness(components)
        )

    def __call__(self, suffix: Stokes) -> Stokes:
        return add(self.light, [measure(row, suffix) for row in self.rows])

    def then(self, vertex: Vertex) -> "Transfer":
        own = vertex.leaving(darkness(len(self.rows)))
        return Transfer([vertex.advanced(row) for row in self.rows], self(own))

    def undone(self, total: Stokes, rule: Replay) -> tuple[Stokes, mi.Bool]:
        """The suffix that gives `total`, and whether either of the two quick ways could tell."""
        size, rest = len(total), add(total, scale(self.light, -1))
        found, known = darkness(size), mi.Bool(True)
        for channel in range(3):
            entries = [[entry[channel] for entry in row] for row in self.rows]
            matrix = dr.identity(mi.Matrix4f)
            for i, row in enumerate(entries):
                for j, entry in enumerate(row):
                    matrix[i, j] = entry / entries[0][0]
            squares = sum(dr.square(matrix[i, j]) for i in range(size) for j in range(size))
            scalar = dr.sqrt((squares - 1) / 3) < rule.gamma
            known &= scalar | (dr.abs(dr.det(matrix)) > rule.epsilon)
            right = (
                mi.Vector4f([*(part[channel] for part in rest), *[0] * (4 - size)]) / entries[0][0]
            )
            solved = dr.select(scalar, mi.Vector4f(right.x, 0, 0, 0), dr.rcp(matrix) @ right)
            for part, value in zip(found, solved, strict=False):
                part[channel] = finite(value)
        return found, known


@dr.syntax
def across(
    scene: DeviceScene, maps: mi.Float | None, state: PathState, end: mi.UInt32
) -> tuple[Transfer, PathState]:
    """Trace up to the vertex of this index, and keep no record."""
    transfer, state = Transfer.identity(scene.components), dr.copy(state)
    while dr.hint(state.alive & (state.index < end), exclude=[scene, maps, end]):
        vertex, state = extend(scene, maps, state)
        transfer = transfer.then(vertex)
    return transfer, state


@dr.syntax
def fold_blocks(
    scene: DeviceScene, maps: mi.Float | None, state: PathState
) -> tuple[Stokes, Cache[Stokes]]:
    """The light that leaves the first vertex, and the same for the first of each block."""
    interval, state, count = scene.replay.interval, dr.copy(state), mi.UInt32(0)
    most = scene.depth // interval + 2
    transfers = Cache(Transfer.identity(scene.components), most)
    while dr.hint(state.alive, exclude=[scene, maps]):
        transfer, state = across(scene, maps, state, state.index + interval)
        transfers.write(count, transfer)
        count += 1
    leaving = darkness(scene.components)
    suffixes = Cache(leaving, most)
    suffixes.write(count, leaving)
    while dr.hint(count > 0, exclude=[transfers]):
        count -= 1
        leaving = transfers.read(count)(leaving)
        suffixes.write(count, leaving)
    return leaving, suffixes


@dr.syntax
def replay_hybrid(
    state: PathState, suffixes: Cache[Stokes], prefix: Stokes, derivatives: Derivatives
) -> TexelDerivative:
    scene, maps, interval = (
        derivatives.device_scene,
        derivatives.maps,
        derivatives.device_scene.replay.interval,
    )
    state, prefix, first = dr.copy(state), dr.copy(prefix), derivatives.nothing()
    passed = Transfer.identity(scene.components)
    while dr.hint(state.alive, exclude=[scene, maps, suffixes, derivatives]):
        block = state.index // interval
        end = (block + 1) * interval
        vertex, state = extend(scene, maps, state)
        passed = passed.then(vertex)
        quick, known = passed.undone(suffixes.read(block), scene.replay)
        known &= state.alive & (state.index < end)
        rest = across(scene, maps, state, dr.select(known, 0, end))[0]
        suffix = dr.select(known, quick, rest(suffixes.read(block + 1)))
        first = first.or_else(derivatives.add(vertex, prefix, suffix))
        prefix = vertex.advanced(prefix)
        passed = dr.select(state.index == end, Transfer.identity(scene.components), passed)
    return first
