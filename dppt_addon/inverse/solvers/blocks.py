"""A small symmetric matrix for each texel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import drjit as dr
import mitsuba as mi
import numpy as np

Vector: TypeAlias = list[mi.Float]


@dataclass
class Blocks:
    rows: list[Vector]
    """The lower triangle."""

    @classmethod
    def outer(cls, vector: Vector) -> "Blocks":
        return cls([[a * b for b in vector[: i + 1]] for i, a in enumerate(vector)])

    @classmethod
    def from_entries(cls, entries: Sequence[mi.Float], size: int) -> "Blocks":
        return cls([list(entries[triangle(i) : triangle(i + 1)]) for i in range(size)])

    @property
    def entries(self) -> Vector:
        return [entry for row in self.rows for entry in row]

    @property
    def diagonal(self) -> Vector:
        return [row[-1] for row in self.rows]

    def seen(self) -> mi.Bool:
        """The texels whose block is not zero."""
        return sum(self.diagonal) != 0

    def seen_count(self) -> int:
        return int(np.count_nonzero(self.seen().numpy()))

    def __add__(self, other: "Blocks") -> "Blocks":
        sums = [a + b for a, b in zip(self.entries, other.entries, strict=True)]
        return Blocks.from_entries(sums, len(self.rows))

    def times(self, factor: mi.Float | float) -> "Blocks":
        return Blocks([[entry * factor for entry in row] for row in self.rows])

    def over(self, number: float) -> "Blocks":
        """Divided by a number that differs from run to run, and so must not be compiled in."""
        return self.times(dr.opaque(mi.Float, 1 / number))

    def plus_diagonal(self, added: Vector) -> "Blocks":
        return Blocks([[*row[:-1], row[-1] + x] for row, x in zip(self.rows, added, strict=True)])

    def quadratic(self, vector: Vector) -> mi.Float:
        products = Blocks.outer(vector)
        both = sum(a * b for a, b in zip(self.entries, products.entries, strict=True))
        return 2 * both - sum(a * b for a, b in zip(self.diagonal, products.diagonal, strict=True))

    def factored(self, least_pivots: Vector) -> "Factors":
        """L D Lᵀ. A block that rounding or noise has made indefinite is limited to be positive."""
        lower: list[Vector] = []
        pivots: Vector = []
        for row, least in zip(self.rows, least_pivots, strict=True):
            found: Vector = []
            rest = row[-1]
            for j, above in enumerate(lower):
                known = sum(found[k] * above[k] * pivots[k] for k in range(j))
                most = dr.safe_sqrt(rest / pivots[j])
                found.append(dr.clip((row[j] - known) / pivots[j], -most, most))
                rest = rest - dr.square(found[j]) * pivots[j]
            pivots.append(dr.maximum(rest, dr.maximum(least, 1e-5 * row[-1])))
            lower.append(found)
        return Factors(lower, pivots)


@dataclass
class Factors:
    lower: list[Vector]
    pivots: Vector

    def solve(self, right: Vector) -> Vector:
        forward: Vector = []
        for row, value in zip(self.lower, right, strict=True):
            forward.append(value - sum(a * b for a, b in zip(row, forward, strict=True)))
        result = [value / pivot for value, pivot in zip(forward, self.pivots, strict=True)]
        for i in reversed(range(len(result))):
            for j, entry in enumerate(self.lower[i]):
                result[j] = result[j] - entry * result[i]
        return result


def triangle(size: int) -> int:
    return size * (size + 1) // 2
