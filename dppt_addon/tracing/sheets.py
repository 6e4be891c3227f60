"""Filter sheets. They bend no ray, so they are no vertices: a ray just collects their product."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Sheet
from ..optics import filters
from ..optics.stokes import Stokes, multiply
from .geometry import CLEARANCE, Geometry
from .rays import Accelerator, Hit, Motions
from .table import Table
from .turning import FilterRotation, angle_of, turned


@dataclass
class Sheets:
    accelerator: Accelerator
    filters: Table
    owners: Table
    turning: FilterRotation | None = None

    @classmethod
    def build(cls, sheets: Sequence[Sheet], geometry: Geometry) -> "Sheets | None":
        if not sheets:
            return None
        owners = np.repeat(np.arange(len(sheets)), [len(sheet.triangles) for sheet in sheets])
        shown = [True] * len(sheets)
        accelerator = Accelerator.build(sheets, shown, geometry.motions, geometry.for_camera)
        return cls(accelerator, _describe(sheets), Table.of_columns({"sheet": owners}))

    def changed(self, sheets: Sequence[Sheet], motions: Motions | None) -> "Sheets":
        accelerator = replace(self.accelerator, motions=motions)
        return replace(self, accelerator=accelerator, filters=_describe(sheets))

    @dr.syntax
    def along(
        self, view: mi.UInt32, ray: mi.Ray3f, distance: mi.Float, active: mi.Bool
    ) -> mi.Matrix4f:
        """The Mueller matrix for light that comes from `distance` along `ray` to its origin."""
        product = dr.identity(mi.Matrix4f)
        rest = mi.Ray3f(ray, dr.minimum(distance, dr.largest(mi.Float)))
        searching, angle = mi.Bool(active), angle_of(self)
        while dr.hint(searching, exclude=[self, view]):
            hit, gap = self.accelerator.nearest(view, rest, searching)
            searching = dr.isfinite(gap)
            sheet = turned(self, angle)._at(hit, searching)
            product = dr.select(searching, product @ filters.mueller(sheet, -rest.d), product)
            slant = dr.maximum(dr.abs(dr.dot(sheet.sheet_normal, rest.d)), 0.05)
            step = dr.select(searching, gap * (1 + CLEARANCE) + sheet.clearance / slant, 0)
            rest.o, rest.maxt = rest(step), rest.maxt - step
            searching &= rest.maxt > 0
        return product

    def _at(self, hit: Hit, active: mi.Bool) -> SimpleNamespace:
        row = self.owners.at(hit.triangle, active).sheet
        sheet = self.filters.at(row, active)
        if self.turning is not None:
            self.turning.turn(sheet, row, active)
        if self.accelerator.motions is not None:
            motion = self.accelerator.motions.of(hit.view, sheet.body, active)
            sheet.blocked_axis = motion.turned(sheet.blocked_axis)
            sheet.sheet_normal = motion.turned(sheet.sheet_normal)
        return sheet


def _describe(sheets: Sequence[Sheet]) -> Table:
    return Table.of_rows(
        [
            {
                **filters.describe(sheet.filter, sheet.pose),
                "clearance": CLEARANCE * np.abs(sheet.vertices).max(),
                "body": sheet.body,
            }
            for sheet in sheets
        ]
    )


def filtered(
    sheets: Sheets | None,
    light: Stokes,
    view: mi.UInt32,
    ray: mi.Ray3f,
    distance: mi.Float,
    active: mi.Bool,
) -> Stokes:
    """What is left at the ray's origin of light that starts `distance` along it."""
    return light if sheets is None else multiply(sheets.along(view, ray, distance, active), light)
