"""Rows of named numbers on the device.

All that varies between shots, lamps, materials or triangles is read from a table, so none of it
is baked into a kernel, and scenes of the same kind share their kernels.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from .transfer import upload

PACKET = 8
"""Rows are read this many floats at a time. A packet that nothing uses is not compiled."""


@dataclass
class Table:
    data: mi.Float
    layout: str
    """Each column's name, its width, and whether it holds integers.

    As JSON, which a frozen function compares at once rather than item by item at each call.
    """

    @classmethod
    def of_columns(cls, columns: Mapping[str, Array]) -> "Table":
        """From arrays with one entry a row: integers, floats, or vectors of 2 or 3 floats."""
        shaped = {name: column.reshape(len(column), -1) for name, column in columns.items()}
        layout = tuple((name, c.shape[1], c.dtype.kind in "iub") for name, c in shaped.items())
        rows = len(next(iter(shaped.values())))
        data, start = np.zeros((rows, _packets(layout) * PACKET), np.float32), 0
        for name, width, integer in layout:
            (data.view(np.uint32) if integer else data)[:, start : start + width] = shaped[name]
            start += width
        return cls(upload(data), json.dumps(layout))

    @classmethod
    def of_rows(cls, rows: Sequence[Mapping[str, Any]]) -> "Table":
        """Padded to a power of two, so that a few rows more need no new recording of a kernel."""
        rows = [*rows, *[rows[-1]] * (max(1 << (len(rows) - 1).bit_length(), 64) - len(rows))]
        return cls.of_columns({name: np.array([row[name] for row in rows]) for name in rows[0]})

    def at(self, row: mi.UInt32, active: mi.Bool = True) -> SimpleNamespace:
        columns = json.loads(self.layout)
        count = _packets(columns)
        numbers = (
            number
            for packet in range(count)
            for number in read_packet(self.data, row * count + packet, active)
        )
        found = SimpleNamespace()
        for name, width, integer in columns:
            parts = [next(numbers) for _ in range(width)]
            value = (mi.Float, mi.Vector2f, mi.Vector3f)[width - 1](*parts)
            setattr(found, name, dr.reinterpret_array(mi.UInt32, value) if integer else value)
        return found


def read_packet(
    data: mi.Float, index: mi.UInt32, active: mi.Bool = True, width: int = PACKET
) -> mi.ArrayXf:
    """The `index`th group of `width` floats."""
    return dr.gather(mi.ArrayXf, data, index, active, shape=(width, dr.width(index)))


def padded(count: int) -> int:
    """The floats that an entry takes in a buffer, if it has `count` numbers."""
    return -(-count // PACKET) * PACKET


def packet(numbers: list[mi.Float]) -> mi.ArrayXf:
    return mi.ArrayXf([*numbers, *[mi.Float(0)] * (padded(len(numbers)) - len(numbers))])


def columns(buffer: mi.Float, count: int, entries: mi.UInt32) -> list[mi.Float]:
    """The `count` numbers of each entry, from a buffer of packets."""
    return list(read_packet(buffer, entries, True, padded(count)))[:count]


def _packets(columns: tuple[tuple[str, int, bool], ...]) -> int:
    return -(-sum(width for _, width, _ in columns) // PACKET)
