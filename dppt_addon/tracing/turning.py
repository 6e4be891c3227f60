"""Making a filter's angle differentiable."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, TypeVar

import drjit as dr
import mitsuba as mi
import numpy as np

from .table import Table

Carrier = TypeVar("Carrier")


@dataclass
class FilterRotation:
    """A filter's angle as a variable. It is 0, but can be attached.

    A loop must name the angle among its own variables, or Dr.Jit loses its derivative.
    """

    chosen: Table
    """For each row of a table of filters, 1 if it turns."""
    angle: mi.Float | None = None

    @classmethod
    def of(cls, names: Collection[str], owners: Sequence[str]) -> "FilterRotation | None":
        turns = np.array([owner in names for owner in owners], float)
        return cls(Table.of_rows([{"turns": one} for one in turns])) if turns.any() else None

    def turn(self, optic: SimpleNamespace, row: mi.UInt32, active: mi.Bool) -> None:
        """A `describe`d filter."""
        if self.angle is not None:
            angle = self.angle * self.chosen.at(row, active).turns
            optic.blocked_axis += dr.cross(optic.sheet_normal, optic.blocked_axis) * angle


def turned(carrier: Carrier, angle: mi.Float | None) -> Carrier:
    """Lamps or sheets, with this as the angle of the one that is turning."""
    own: Any = carrier
    if own is None or own.turning is None:
        return carrier
    found: Carrier = replace(own, turning=replace(own.turning, angle=angle))
    return found


def angle_of(*carriers: Any) -> mi.Float | None:
    return next((one.turning.angle for one in carriers if one and one.turning), None)
