"""Filter sheets. They bend no ray, so they are no vertices: a ray just collects their product."""

from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Sheet
from ..optics import filters
from ..optics.stokes import Stokes, multiply
from .geometry import CLEARANCE, Geometry, accelerate, intersect
from .table import Table


@dataclass
class Sheets:
    scene: mi.Scene
    filters: Table
    owners: Table

    @classmethod
    def build(cls, sheets: Sequence[Sheet], geometry: Geometry) -> "Sheets | None":
        if not sheets:
            return None
        rows = [
            {
                **filters.describe(sheet.filter, sheet.pose),
                "clearance": CLEARANCE * np.abs(sheet.vertices).max(),
            }
            for sheet in sheets
        ]
        owners = np.repeat(np.arange(len(sheets)), [len(sheet.triangles) for sheet in sheets])
        scene = accelerate(sheets, [True] * len(sheets), geometry.for_camera)
        return cls(scene, Table.of_rows(rows), Table.of_columns({"sheet": owners}))

    @dr.syntax
    def along(self, ray: mi.Ray3f, distance: mi.Float, active: mi.Bool) -> mi.Matrix4f:
        """The Mueller matrix for light that comes from `distance` along `ray` to its origin."""
        product = dr.identity(mi.Matrix4f)
        rest = mi.Ray3f(ray, dr.minimum(distance, dr.largest(mi.Float)))
        searching = mi.Bool(active)
        while dr.hint(searching, exclude=[self]):
            hit, gap = intersect(self.scene, rest, searching)
            searching = dr.isfinite(gap)
            sheet = self.filters.at(self.owners.at(hit.triangle, searching).sheet, searching)
            product = dr.select(searching, product @ filters.mueller(sheet, -rest.d), product)
            slant = dr.maximum(dr.abs(dr.dot(sheet.sheet_normal, rest.d)), 0.05)
            step = dr.select(searching, gap * (1 + CLEARANCE) + sheet.clearance / slant, 0)
            rest.o, rest.maxt = rest(step), rest.maxt - step
            searching &= rest.maxt > 0
        return product


def filtered(
    sheets: Sheets | None, light: Stokes, ray: mi.Ray3f, distance: mi.Float, active: mi.Bool
) -> Stokes:
    """What is left at the ray's origin of light that starts `distance` along it."""
    return light if sheets is None else multiply(sheets.along(ray, distance, active), light)
