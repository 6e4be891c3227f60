"""Cameras. Shots that differ only in their analyzer are one view, and are traced together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array, Camera, Lamp, Lens
from ..model.shots import Shot
from ..optics.stokes import Rotation
from ..sensor.distortion import distorted, undistorted
from .table import Table
from .transfer import download_columns, upload, upload_columns


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    lamps: tuple[Lamp, ...]
    size: tuple[int, int]
    """Width and height."""
    shots: tuple[int, ...]
    """Indices into the job's shots."""
    motions: tuple[Array, ...] = ()
    blur: float = 0.0
    aperture: float = 0.0
    focus: float = 0.0

    @property
    def softness(self) -> float:
        """The blur in pixels, of an outline that is a fifth further away than the focus."""
        left, right, *_ = self.camera.frame(*self.size)
        defocus = self.aperture and self.aperture / self.focus / 12 * self.size[0] / (right - left)
        return math.hypot(self.blur, defocus)


def group(shots: Sequence[Shot], sizes: Sequence[tuple[int, int]]) -> list[View]:
    members: dict[object, list[int]] = {}
    for index, (shot, size) in enumerate(zip(shots, sizes, strict=True)):
        camera, lamps = shot.camera, ((a.name, a.power, a.filter) for a in shot.lamps)
        poses = np.array([camera.pose, *(lamp.pose for lamp in shot.lamps), *shot.motions])
        key = camera.name, camera.span, camera.shift, *lamps, poses.tobytes(), size
        key += _optics(shot)
        members.setdefault(key, []).append(index)
    return [
        View(first.camera, first.lamps, sizes[own[0]], tuple(own), first.motions, *_optics(first))
        for own in members.values()
        for first in [shots[own[0]]]
    ]


def _optics(shot: Shot) -> tuple[float, float, float]:
    return shot.response.blur, shot.response.aperture, shot.response.focus


@dataclass
class Pixels:
    """Squares on the views' images, of `span` pixels a side."""

    view: mi.UInt32
    corner: mi.Point2f
    """The top left, in pixels from the image's top left."""
    span: mi.Float
    ceiling: mi.Float
    """A path that is brighter than this counts as only this bright."""

    @classmethod
    def of(cls, view: Array, corner: Array, span: Array) -> "Pixels":
        corners, no_ceiling = mi.Point2f(upload_columns(1.0 * corner)), np.full(len(span), np.inf)
        return cls(upload(view), corners, upload(1.0 * span), upload(no_ceiling))

    def centres(self) -> "Pixels":
        span = np.array(self.span)
        corners = upload_columns(download_columns(self.corner) + span[:, None] / 2)
        return replace(self, corner=mi.Point2f(corners), span=upload(0 * span))

    def some(self, count: int) -> "Pixels":
        """Evenly spread among these."""
        rows = np.linspace(0, len(self.span) - 1, count, dtype=int)
        view, x, y, span, ceiling = (
            upload(np.array(column)[rows])
            for column in (self.view, *self.corner, self.span, self.ceiling)
        )
        return Pixels(view, mi.Point2f(x, y), span, ceiling)

    @classmethod
    def grid(cls, view: int, width: int, rows: range, span: int = 1) -> "Pixels":
        """Row by row, `width` squares to a row."""
        y, x = np.divmod(np.arange(rows.start * width, rows.stop * width), width)
        return cls.of(np.full(len(x), view), np.stack([x, y], 1) * span, np.full(len(x), span))


@dataclass
class CameraRay:
    """A camera ray."""

    view: mi.UInt32
    ray: mi.Ray3f
    near: mi.Float
    far: mi.Float
    to_image: Rotation
    """From the ray's implicit basis to the one with the image's horizontal at 0 degrees."""


@dataclass
class Cameras:
    rows: Table
    lenses: Table | None
    have_aperture: bool

    @classmethod
    def build(cls, views: Sequence[View]) -> "Cameras":
        rows = []
        for view in views:
            left, right, bottom, top = view.camera.frame(*view.size)
            across, up, back, origin = view.camera.pose[:3].T.astype(float)
            rows.append(
                {
                    "top_left": np.array([left, top], float),
                    "pixel": np.array([right - left, bottom - top]) / view.size,
                    "across": across,
                    "up": up,
                    "origin": origin,
                    "forward": -back,
                    "orthographic": view.camera.orthographic,
                    "clip": np.array(view.camera.clip, float),
                    "blur": float(view.blur),
                    "aperture": float(view.aperture),
                    "focus": float(view.focus or 1),
                }
            )
        numbers = np.array([(view.camera.lens or Lens()).numbers for view in views], float)
        lenses = Table.of_rows([{str(k): x for k, x in enumerate(row)} for row in numbers])
        have_aperture = any(view.aperture for view in views)
        return cls(Table.of_rows(rows), lenses if numbers.any() else None, have_aperture)

    def spread(self, view: mi.UInt32, square: mi.Point2f, span: mi.Float) -> mi.Vector2f:
        """From the unit square to offsets from the centre of a pixel, which the lens blurs.

        A mix of the box's quantiles and the Gaussian's has the variance and about the kurtosis of
        their convolution, and keeps the samples stratified. A pixel without a span is a point.
        """
        box = dr.square(span) / 12
        variance = box + dr.square(self.rows.at(view).blur)
        normal = math.sqrt(2) * dr.erfinv(dr.clip(2 * square - 1, -0.9999, 0.9999))
        share = dr.square(box / variance)
        offset = dr.lerp(normal, math.sqrt(12) * (square - 0.5), share)
        variance /= 1 - 2 * share * (1 - share) * (1 - math.sqrt(3 / math.pi))
        return mi.Vector2f(dr.select(span > 0, offset * dr.sqrt(variance), 0))

    def camera_ray(
        self, view: mi.UInt32, position: mi.Point2f, disc: mi.Point2f | None = None
    ) -> CameraRay:
        """Through a position on the image, in pixels from its top left.

        It starts in the middle of the lens, or at that point of the unit `disc` on it.
        """
        row = self.rows.at(view)
        x, y = row.top_left + row.pixel * mi.Vector2f(position)
        if self.lenses is not None:
            x, y = undistorted(x, y, list(vars(self.lenses.at(view)).values()), dr.tan)
        offset, flat = row.across * x + row.up * y, row.orthographic != 0
        slanted = row.forward + dr.select(flat, 0, offset)
        origin = row.origin + dr.select(flat, offset, 0)
        if disc is not None:
            aside = (row.across * disc.x + row.up * disc.y) * row.aperture
            origin, slanted = origin + aside, slanted - aside / row.focus
        length = dr.norm(slanted)
        ray = mi.Ray3f(mi.Point3f(origin), slanted / length)
        to_image = Rotation.toward(dr.cross(ray.d, row.up), -ray.d)
        return CameraRay(view, ray, row.clip.x * length, row.clip.y * length, to_image)

    def project(self, view: mi.UInt32, point: mi.Vector3f) -> tuple[mi.Point2f, mi.Float]:
        """Where the image shows a point, and how far in front of the camera that is."""
        row = self.rows.at(view)
        x, y, depth = (
            dr.dot(point - row.origin, axis) for axis in (row.across, row.up, row.forward)
        )
        x, y = mi.Vector2f(x, y) / dr.select(row.orthographic != 0, 1, depth)
        if self.lenses is not None:
            x, y = distorted(x, y, list(vars(self.lenses.at(view)).values()), dr.atan)
        return mi.Point2f((mi.Vector2f(x, y) - row.top_left) / row.pixel), depth
