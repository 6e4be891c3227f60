"""Moving vertices until the renders match the photos, and the outlines their masks."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...common.deadline import Deadline
from ...jobs.journal import Journal
from ...model.job import Job
from ...model.scene import Array, Mesh
from ...model.shots import Photo, Shot
from ...photos.measurements import reduced
from ...photos.metadata import shot_size
from ...photos.mosaics import whole_cells
from ...sensor.analyzer import analyzed
from ...tracing.deformable import DeformableMesh
from ...tracing.images import Frame
from ...tracing.shape_integrator import ShapeIntegrator
from ...tracing.views import group
from ..batches import DARK, PATHS
from ..loss import LEAST_ERROR, inlier_share, relative_unit, shot_weights
from ..measurements import Measurements
from ..proxy import Proxy
from ..solvers.large_steps import LargeSteps

SIDE = 192
"""Photos are averaged down to at most this, times the quality's detail."""
VIEWS_PER_STEP = 2
"""Many noisy steps get further than few exact ones, as each must be short."""
STIFFNESSES = (1 / 40, 1 / 160, 1 / 640)
"""For each vertex of the mesh, in each phase. The broad shape is found before the detail."""
RIPPLES, FLATTENING = 1 / 1280, 0.3
"""The prior: the stiffness that tells ripples from shape, and the share of them that the first step
removes. Shading says little where it is brightest, so any misfit would end there in a spike."""
GLARE_DOUBT = 20
"""At first, a pixel counts half if one part in this many is glare, which may be misplaced."""
LONGEST_STEP, FAR_OFF = 0.03, 0.3
"""Over the mesh's size, and the error at which steps are that long."""


@dataclass(frozen=True, eq=False)
class _Picture:
    shot: int
    rows: Array
    photo: Photo
    gain: float
    outline: Array | None
    """How much of each pixel the mask covers, if there is one."""


def fit_shape(
    job: Job,
    measurements: Measurements,
    chosen: list[int],
    steps: int,
    deadline: Deadline,
    tell: Callable[[float, float], None],
    journal: Journal,
) -> tuple[Mesh, ...]:
    """All meshes, with the `chosen` ones moved. `tell` is given the share done and the error."""
    meshes, saved = job.scene.meshes, journal.read("vertices")
    if saved.get("done", 0) >= 1 and not saved.get("of_proxy"):
        return DeformableMesh(meshes, chosen).moved(saved["positions"])
    proxy = Proxy(meshes, chosen)
    job = replace(job, scene=replace(job.scene, meshes=tuple(proxy.meshes)))
    deformable = DeformableMesh(proxy.meshes, chosen)
    saved = saved if len(saved.get("positions", ())) == len(deformable.start) else {}
    done = before = float(saved.get("done", 0))
    if done >= 1:
        return proxy.followed(deformable.moved(saved["positions"]))
    shots, frames = job.shots, []
    views = group(shots, [shot_size(shot) for shot in shots])
    for index, view in enumerate(views):
        span = Frame.within(index, view, round(SIDE * job.settings.effort.detail)).span
        frames.append(Frame(index, view, whole_cells([shots[k] for k in view.shots], span)))
    order = [shot for view in views for shot in view.shots]
    photos = measurements.read(order, [1] * len(shots), shots)
    pictures = [
        [one for k in frame.view.shots for one in _pictures(k, shots[k], next(photos)[0], frame)]
        for frame in frames
    ]
    shown, misfits = np.flatnonzero(list(map(len, pictures))), np.full(len(shots), np.nan)
    lit = [p.photo.values[p.photo.used].clip(0) / p.gain for own in pictures for p in own]
    values = np.concatenate(lit)
    dark = DARK * max(float(values[values >= values.mean() / 2].mean()), 1e-12)

    integrator, size = (
        ShapeIntegrator(job, views, deformable),
        float(np.ptp(deformable.start, axis=0).max()),
    )
    random, began, time_given = np.random.default_rng(job.settings.seed), time.time(), deadline.left
    if saved:
        integrator.move(saved["positions"])
    count = len(deformable.start)
    phase, solver, prior = -1, None, LargeSteps(deformable.faces, count, count * RIPPLES)
    for number in range(int(before * steps) + 1, steps + 1):
        if solver is None or int(done * len(STIFFNESSES)) > phase:
            phase = int(done * len(STIFFNESSES))
            solver = LargeSteps(deformable.faces, count, count * STIFFNESSES[phase])
        taken = random.permutation(shown)[:VIEWS_PER_STEP]
        weighing = dark, GLARE_DOUBT * max(1 - 1.5 * done, 0), misfits, shots
        gradients = [_gradient(integrator, frames[k], pictures[k], *weighing) for k in taken]
        error = float(np.mean([misfits[picture.shot] for k in taken for picture in pictures[k]]))
        length = size * LONGEST_STEP * math.sqrt(min(error / FAR_OFF, 1)) * (1.05 - done)
        step = solver.step(np.sum(gradients, axis=0), length)
        ripples = prior.ripples(integrator.positions - deformable.start)
        integrator.move(integrator.positions + step - FLATTENING * (1.05 - done) ** 2 * ripples)
        done = max(number / steps, before + (time.time() - began) / max(time_given, 1e-3))
        journal.note("vertices", done=done, positions=integrator.positions)
        tell(min(done, 1), error)
        if done >= 1 or deadline.passed:
            break
    journal.write("vertices", done=1, positions=integrator.positions, of_proxy=True)
    return proxy.followed(deformable.moved(integrator.positions))


def _pictures(index: int, shot: Shot, photo: Photo, frame: Frame) -> Iterator[_Picture]:
    inside, outline = np.broadcast_to(photo.used.any(axis=2, keepdims=True), photo.used.shape), None
    if inside.mean() < 0.99:
        whole = Photo(inside.astype(np.float32), inside, ~inside)
        outline = reduced(whole, frame.span)[0].values[..., 0]
    for small in reduced(photo, frame.span) if inside.any() else ():
        yield _Picture(index, frame.analyzer(shot, small.turn), small, shot.gain, outline)


def _gradient(
    integrator: ShapeIntegrator,
    frame: Frame,
    pictures: list[_Picture],
    dark: float,
    glare_doubt: float,
    misfits: Array,
    shots: Sequence[Shot],
) -> Array:
    """Of one view's loss. Puts its shots' mean relative errors, over the mesh, into `misfits`."""
    stokes = integrator.renderer.stokes(frame, PATHS)
    covered, residuals = integrator.coverage(frame, PATHS), []
    photos = np.array([picture.photo.values / picture.gain for picture in pictures])
    renders = np.array([analyzed(picture.rows, stokes) for picture in pictures])
    unit = relative_unit(np.abs(photos).max(axis=0), dark)
    plain = [k for k, picture in enumerate(pictures) if not shots[picture.shot].signed] or [0]
    glare = np.maximum(*(np.ptp(own[plain], axis=0) for own in (photos, renders))) * unit
    for picture, residual in zip(pictures, (renders - photos) * unit, strict=True):
        photo = picture.photo
        residual *= photo.used & ~(photo.clipped & (residual > 0))
        excess = 0 * covered if picture.outline is None else covered - picture.outline
        total = np.abs(residual).sum() / 3 + np.abs(excess).sum()
        misfits[picture.shot] = total / max(covered.sum(), 1)
        residuals.append((residual, excess))
    weights, scatter = shot_weights(misfits, shots), max(float(np.nanmedian(misfits)), LEAST_ERROR)
    by_light, by_coverage = np.zeros_like(stokes), np.zeros_like(covered)
    for picture, (residual, excess) in zip(pictures, residuals, strict=True):
        slope = residual * inlier_share(residual, scatter) * unit / (3 * scatter)
        slope /= 1 + np.square(glare_doubt * glare)
        by_light += picture.rows[: len(stokes), ..., None] * slope * weights[picture.shot]
        by_coverage += excess * weights[picture.shot]
    return integrator.gradient(frame, by_light, by_coverage, PATHS // 2)
