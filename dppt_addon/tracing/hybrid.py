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
from .derivatives import Derivatives, Sensitivity
from .paths import Head, extend
from .records import Vertex
from .sampling import finite
from .stage import Stage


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
    stage: Stage, maps: mi.Float | None, head: Head, end: mi.UInt32
) -> tuple[Transfer, Head]:
    """Trace up to the vertex of this index, and keep no record."""
    transfer, head = Transfer.identity(stage.components), dr.copy(head)
    while dr.hint(head.alive & (head.index < end), exclude=[stage, maps, end]):
        vertex, head = extend(stage, maps, head)
        transfer = transfer.then(vertex)
    return transfer, head


@dr.syntax
def fold_blocks(stage: Stage, maps: mi.Float | None, head: Head) -> tuple[Stokes, Cache[Stokes]]:
    """The light that leaves the first vertex, and the same for the first of each block."""
    interval, head, count = stage.replay.interval, dr.copy(head), mi.UInt32(0)
    most = stage.depth // interval + 2
    transfers = Cache(Transfer.identity(stage.components), most)
    while dr.hint(head.alive, exclude=[stage, maps]):
        transfer, head = across(stage, maps, head, head.index + interval)
        transfers.write(count, transfer)
        count += 1
    leaving = darkness(stage.components)
    suffixes = Cache(leaving, most)
    suffixes.write(count, leaving)
    while dr.hint(count > 0, exclude=[transfers]):
        count -= 1
        leaving = transfers.read(count)(leaving)
        suffixes.write(count, leaving)
    return leaving, suffixes


@dr.syntax
def replay_hybrid(
    head: Head, suffixes: Cache[Stokes], prefix: Stokes, derivatives: Derivatives
) -> Sensitivity:
    stage, maps, interval = derivatives.stage, derivatives.maps, derivatives.stage.replay.interval
    head, prefix, first = dr.copy(head), dr.copy(prefix), derivatives.nothing()
    passed = Transfer.identity(stage.components)
    while dr.hint(head.alive, exclude=[stage, maps, suffixes, derivatives]):
        block = head.index // interval
        end = (block + 1) * interval
        vertex, head = extend(stage, maps, head)
        passed = passed.then(vertex)
        quick, known = passed.undone(suffixes.read(block), stage.replay)
        known &= head.alive & (head.index < end)
        rest = across(stage, maps, head, dr.select(known, 0, end))[0]
        suffix = dr.select(known, quick, rest(suffixes.read(block + 1)))
        first = first.or_else(derivatives.add(vertex, prefix, suffix))
        prefix = vertex.advanced(prefix)
        passed = dr.select(head.index == end, Transfer.identity(stage.components), passed)
    return first
