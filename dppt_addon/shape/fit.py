"""Moving vertices until the renders match the photos, and the outlines their masks."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.journal import Journal
from ..model.analyzer import analyzed
from ..model.job import Job
from ..model.scene import Array, Mesh
from ..model.shots import Photo, Shot
from ..photos.measurements import read_photo, reduced
from ..photos.metadata import shot_size, with_metadata
from ..photos.mosaics import whole_cells
from ..tracing.images import Frame
from ..tracing.views import group
from .clay import Clay
from .gradient import Sculptor
from .smoothing import LargeSteps

SIDE = 192
"""Photos are averaged down to at most this, times the quality's detail."""
VIEWS_PER_STEP, RESIDUAL_PATHS, GRADIENT_PATHS = 2, 8, 4
STIFFNESSES = (1 / 40, 1 / 160, 1 / 640)
"""For each vertex of the mesh, in each phase. The broad shape is found before the detail."""
LONGEST_STEP, FAR_OFF = 0.03, 0.3
"""Over the mesh's size, and the error at which steps are that long."""
DARK, ROBUST, OUTLINE_WEIGHT = 0.5, 0.05, 1.0


@dataclass(frozen=True, eq=False)
class _Picture:
    rows: Array
    photo: Photo
    gain: float
    outline: Array | None
    """How much of each pixel the mask covers, if there is one."""


def fit_shape(
    job: Job,
    chosen: list[int],
    steps: int,
    deadline: Deadline,
    tell: Callable[[float, float], None],
    journal: Journal,
) -> tuple[Mesh, ...]:
    """All meshes, with the `chosen` ones moved. `tell` is given the share done and the error."""
    clay, saved = Clay(job.scene.meshes, chosen), journal.read("vertices")
    done = before = float(saved.get("done", 0))
    if done >= 1:
        return clay.moved(saved["positions"])
    shots, frames = with_metadata(job.shots), []
    views = group(shots, [shot_size(shot) for shot in shots])
    for index, view in enumerate(views):
        span = Frame.within(index, view, round(SIDE * job.settings.effort.detail)).span
        frames.append(Frame(index, view, whole_cells([shots[k] for k in view.shots], span)))
    pictures = [[p for k in f.view.shots for p in _pictures(shots[k], f)] for f in frames]
    lit = [p.photo.values[p.photo.used].clip(0) / p.gain for own in pictures for p in own]
    values = np.concatenate(lit)
    dark = DARK * max(float(values[values >= values.mean() / 2].mean()), 1e-12)

    sculptor, size = Sculptor(job, views, clay), float(np.ptp(clay.start, axis=0).max())
    random, began, time_given = np.random.default_rng(job.settings.seed), time.time(), deadline.left
    if saved:
        sculptor.move(saved["positions"])
    phase, descent = -1, None
    for number in range(int(before * steps) + 1, steps + 1):
        if descent is None or int(done * len(STIFFNESSES)) > phase:
            phase = int(done * len(STIFFNESSES))
            descent = LargeSteps(clay.faces, len(clay.start), len(clay.start) * STIFFNESSES[phase])
        taken = random.permutation(len(frames))[:VIEWS_PER_STEP]
        gradients, errors = zip(
            *(_pull(sculptor, frames[k], pictures[k], dark) for k in taken), strict=True
        )
        error = float(np.mean(errors))
        length = size * LONGEST_STEP * math.sqrt(min(error / FAR_OFF, 1)) * (1.05 - done)
        sculptor.move(sculptor.positions + descent.step(np.sum(gradients, axis=0), length))
        done = max(number / steps, before + (time.time() - began) / max(time_given, 1e-3))
        journal.note("vertices", done=done, positions=sculptor.positions)
        tell(min(done, 1), error)
        if done >= 1 or deadline.passed:
            break
    journal.write("vertices", done=1, positions=sculptor.positions)
    return clay.moved(sculptor.positions)


def _pictures(shot: Shot, frame: Frame) -> Iterator[_Picture]:
    photo, outline = read_photo(shot), None
    inside = np.broadcast_to(photo.used.any(axis=2, keepdims=True), photo.used.shape)
    if inside.mean() < 0.99:
        whole = Photo(inside.astype(np.float32), inside, ~inside)
        outline = reduced(whole, frame.span)[0].values[..., 0]
    for small in reduced(photo, frame.span):
        yield _Picture(frame.analyzer(shot, small.turn), small, shot.gain, outline)


def _pull(
    sculptor: Sculptor, frame: Frame, pictures: list[_Picture], dark: float
) -> tuple[Array, float]:
    """One view's gradient, and its mean relative error where there is anything to see."""
    stokes, covered = (
        sculptor.imager.stokes(frame, RESIDUAL_PATHS),
        sculptor.coverage(frame, RESIDUAL_PATHS),
    )
    by_light, by_coverage, total = np.zeros_like(stokes), np.zeros_like(covered), 0.0
    level = np.max([np.abs(picture.photo.values) / picture.gain for picture in pictures], axis=0)
    for picture in pictures:
        photo = picture.photo
        residual = (analyzed(picture.rows, stokes) - photo.values / picture.gain) / (level + dark)
        residual *= photo.used & ~(photo.clipped & (residual > 0))
        slope = residual / np.hypot(residual, ROBUST) / (level + dark)
        by_light += picture.rows[: len(stokes), ..., None] * slope / 3
        total += np.abs(residual).sum() / 3
        if picture.outline is not None:
            by_coverage += OUTLINE_WEIGHT * (covered - picture.outline)
            total += np.abs(covered - picture.outline).sum()
    gradient = sculptor.gradient(frame, by_light, by_coverage, GRADIENT_PATHS)
    return gradient, total / len(pictures) / max(covered.sum(), 1)
