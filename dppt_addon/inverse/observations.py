"""The photos' pixels that show the materials, as the cameras now stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Photo
from ..sensor.analyzer import ray_slopes
from ..tracing.device_scene import DeviceScene
from ..tracing.freezer import Freezer
from ..tracing.transfer import upload
from ..tracing.views import View
from .measurements import Measurements, averaged, unused
from .plan import NOTHING, place

if TYPE_CHECKING:
    from .problem import Problem

Layer = tuple[int, Photo]
"""A shot's index, and its photo or one of those that its mosaic has become."""
LOT = 8
"""The side of the squares that pixels are drawn in, so that they keep their neighbours."""
BLUR_REACH = 2
"""The standard deviations over which a blur mixes the background in."""


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each pixel. From `shot` on, also a column for each photo of the pixel's view.

    Views with fewer photos than others have unused columns.
    """

    view: Array
    corner: Array
    span: Array
    slope: Array
    shot: Array
    turn: Array
    grey: Array
    """Whether it is the luminance of colours that other photos show."""
    halved: Array
    value: Array
    """In the file's units."""
    clipped: Array
    used: Array

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, rows: Array | slice) -> "Observations":
        return Observations(**{name: column[rows] for name, column in vars(self).items()})


def gather(
    problem: "Problem",
    measurements: Measurements,
    frozen: Freezer,
    finest: Sequence[int] = (),
    left_out: Sequence[int] = (),
    each_view: Callable[[int, list[Layer], Array], None] | None = None,
) -> Observations:
    """At the plan's spans, from one reading at the `finest`, of which those are multiples.

    `each_view` is given a view's index, its photos as they were read, and its useful pixels.
    """
    spans, parts, telling = problem.plan.spans, [], telling_materials(problem)
    finest, order = finest or spans, [shot for view in problem.views for shot in view.shots]
    photos = measurements.read(order, finest, problem.job.shots)
    for index, view in enumerate(problem.views):
        whole = [
            (shot, unused(photo) if shot in left_out else photo)
            for shot in view.shots
            for photo in next(photos)
        ]
        span = spans[view.shots[0]]
        layers = averaged_layers(whole, span // finest[view.shots[0]])
        kept = _useful(problem.device_scene, frozen, telling, index, view, span)
        kept &= np.any([photo.used.any(axis=2) for _, photo in layers], axis=0)
        parts.append(picked(index, view, span, layers, *np.nonzero(kept)))
        if each_view is not None:
            each_view(index, whole, kept)
    if not (observations := joined(parts)).used.any():
        raise InputError("No photo shows the materials. Check the photos, cameras and masks.")
    return observations


def lots(observations: Observations, seed: int) -> Array:
    """For each pixel a random number below 1, which is the same in each square of its photo."""
    x, y = (observations.corner / (LOT * observations.span[:, None])).astype(np.uint32).T
    table = np.random.default_rng(seed).random(2**16)
    return np.asarray(table[(x + 251 * y + 7919 * observations.shot[:, 0]) % len(table)])


def averaged_layers(layers: list[Layer], span: int) -> list[Layer]:
    return [(shot, small) for shot, photo in layers for small in averaged([photo], span)]


def telling_materials(problem: "Problem") -> Array:
    """For each material, whether a pixel that shows it says anything about those recovered.

    One that no camera sees can still be known by the light that it bounces onto any other.
    """
    plan = problem.plan
    return np.array(
        [
            m.key in plan.sizes
            or m.metallic.pixels.any()
            or m.transmission.pixels.any()
            or not plan.all_shown
            for m in problem.job.scene.materials
        ]
    )


def picked(
    index: int, view: View, span: int, layers: list[Layer], y: Array, x: Array
) -> Observations:
    corner = np.stack([x, y], 1).astype(np.float32) * span

    def each(values: list[Any], kind: type) -> Array:
        if all(np.ndim(one) < 2 for one in values):
            return np.broadcast_to(np.array(values, kind), (len(x), *np.shape(values)))
        columns = [one[y, x] if np.ndim(one) == 2 else np.full(len(x), one) for one in values]
        return np.asarray(np.stack(columns, 1), kind)

    def colors(images: list[Array]) -> Array:
        return np.stack([_taken(image, y, x) for image in images], 1)

    return Observations(
        view=np.full(len(corner), index, np.uint32),
        corner=corner,
        span=np.full(len(corner), span, np.float32),
        slope=np.stack(ray_slopes(view.camera, view.size, *(corner.T + span / 2)), 1),
        shot=each([shot for shot, _ in layers], np.uint32),
        turn=each([photo.turn for _, photo in layers], np.float32),
        grey=each([photo.grey for _, photo in layers], np.bool_),
        halved=each([photo.halved for _, photo in layers], np.bool_),
        value=colors([photo.values for _, photo in layers]),
        clipped=colors([photo.clipped for _, photo in layers]),
        used=colors([photo.used for _, photo in layers]),
    )


def _taken(image: Array, y: Array, x: Array) -> Array:
    """`image[y, x]`, which NumPy takes several times as long for."""
    if image.flags.c_contiguous:
        return np.asarray(image.reshape(-1, 3).take(y * image.shape[1] + x, axis=0))
    return np.stack([image[..., channel][y, x] for channel in range(3)], 1)


def joined(parts: list[Observations]) -> Observations:
    slots, columns = max(part.shot.shape[1] for part in parts), {}
    for name in vars(parts[0]):
        own = [getattr(part, name) for part in parts]
        if name not in ("view", "corner", "span", "slope"):
            gaps = ([(0, (axis == 1) * (slots - n)) for axis, n in enumerate(a.shape)] for a in own)
            own = [
                np.pad(a, gap, "constant" if name == "used" else "edge")
                for a, gap in zip(own, gaps, strict=True)
            ]
        columns[name] = np.concatenate(own)
    found = Observations(**columns)
    # With no photo in colour, each of the three channels is taken to be that grey.
    return replace(found, grey=~found.grey) if found.grey.all() else found


def _useful(
    scene: DeviceScene, frozen: Freezer, telling: Array, index: int, view: View, span: int
) -> Array:
    """The pixels that are worth fitting, by the material at each one's corners.

    A pixel that is partly empty is left out: in a real photo, the background is anything at all.
    """
    x, y = np.meshgrid(*(np.arange(n // span + 1.0) * span for n in view.size))
    position = mi.Point2f(upload(x), upload(y))
    material = frozen(_material, scene, dr.opaque(mi.UInt32, index), position)
    material = np.array(material).reshape(x.shape)
    corners = np.stack([material[1:, 1:], material[1:, :-1], material[:-1, 1:], material[:-1, :-1]])
    covered = (corners != NOTHING).all(axis=0)
    for _ in range(int(BLUR_REACH * view.softness / span) * 2):
        framed = np.concatenate([covered[:1], covered, covered[-1:]])
        covered = (framed[:-2] & covered & framed[2:]).T
    return np.asarray(covered & telling[corners].any(axis=0))


def _material(scene: DeviceScene, view: mi.UInt32, position: mi.Point2f) -> mi.Int32:
    return place(scene, view, position)[0]
