"""Squares of a large map, each with a margin that it shares with its neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ...model.scene import Array
from ...tracing.maps import Atlas, Footprint

SIDE, MARGIN = 512, 4


@dataclass(frozen=True)
class Window:
    key: str
    size: int
    """Of the whole map."""
    row: int
    column: int

    @property
    def margin(self) -> int:
        return MARGIN * (self.size > SIDE + 2 * MARGIN)

    @property
    def side(self) -> int:
        return _inner(self.size) + 2 * self.margin

    @property
    def atlas(self) -> Atlas:
        left, top = (SIDE * k - self.margin for k in (self.column, self.row))
        corner = left / self.size, 1 - (top + self.side) / self.size
        return Atlas({self.key: self.side}, (*corner, self.size / self.side))

    def read(self, atlas: Atlas, maps: mi.Float) -> mi.Float:
        """Its texels, interpolated from coarser maps."""
        across, down = (
            (dr.arange(mi.Float, self.side) + dr.opaque(mi.Float, SIDE * k - self.margin + 0.5))
            * dr.opaque(mi.Float, 1 / self.size)
            for k in (self.column, self.row)
        )
        start, size = (dr.opaque(mi.UInt32, own[self.key]) for own in (atlas.starts, atlas.sizes))
        footprint = Footprint.under(
            mi.Vector2f(*dr.meshgrid(across, 1 - down)), start, size, mi.Bool(True)
        )
        found = dr.ravel(footprint.read(maps, len(maps) // atlas.count))
        dr.eval(found)
        return found

    def paste(self, values: Array, whole: Array) -> None:
        """From a row for each of its texels, into the whole map."""
        target = whole[SIDE * self.row :, SIDE * self.column :][
            : _inner(self.size), : _inner(self.size)
        ]
        inner = values.reshape(self.side, self.side, -1)[self.margin :, self.margin :]
        target[:] = inner[: target.shape[0], : target.shape[1]]


def _inner(size: int) -> int:
    return SIDE if size > SIDE + 2 * MARGIN else size


def windows(key: str, size: int) -> list[Window]:
    return [Window(key, size, *place) for place in np.ndindex(*[-(-size // _inner(size))] * 2)]


def members(key: str, size: int, uvs: Array) -> Iterator[tuple[Window, Array]]:
    """The indices of the points that lie in each window, or well inside its margin."""
    texels, count = np.stack([1 - uvs[:, 1], uvs[:, 0]]) * size, -(-size // _inner(size))
    (top, left), (bottom, right) = (
        (np.floor(texels + side * (MARGIN - 1)).astype(np.int32) % size) // _inner(size)
        for side in (-1, 1)
    )
    tall, wide, found = top != bottom, left != right, []
    corners = (
        (top, left, ...),
        (top, right, wide),
        (bottom, left, tall),
        (bottom, right, tall & wide),
    )
    for row, column, chosen in corners:
        found.append(((row * count + column)[chosen], np.arange(len(uvs))[chosen]))
    places, indices = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(places.astype(np.uint16), kind="stable")
    ends = np.cumsum(np.bincount(places, minlength=count**2))
    for window, own in zip(windows(key, size), np.split(indices[order], ends[:-1]), strict=True):
        if len(own):
            yield window, np.sort(own)
