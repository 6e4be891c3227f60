"""One step against others' steps, and how the work grows with the job."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import sets
import stock
from metering import Metered, metered
from models import ball, material, point_lamp, pose
from paper_method import PaperMethod, polarized

from dppt.dppt_addon.inverse.measurements import Measurements
from dppt.dppt_addon.inverse.observations import gather
from dppt.dppt_addon.inverse.problem import Problem
from dppt.dppt_addon.inverse.smoothness import MapPrior
from dppt.dppt_addon.inverse.solvers.gauss_newton import State, refine
from dppt.dppt_addon.inverse.tracer import Tracer
from dppt.dppt_addon.jobs.folder import job_folder, load_job, save_job
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.settings import MAPS, Settings
from dppt.dppt_addon.photos.measurements import read_photo
from dppt.dppt_addon.sensor.analyzer import analyzed
from dppt.dppt_addon.tracing.derivatives import Gradients
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.freezer import Freezer
from dppt.dppt_addon.tracing.images import Frame, Renderer
from dppt.dppt_addon.tracing.integrator import Samples
from dppt.dppt_addon.tracing.maps import blank
from dppt.dppt_addon.tracing.paths import begin, extend, first_hit
from dppt.dppt_addon.tracing.sampling import Sampling
from dppt.dppt_addon.tracing.views import Pixels

Row = dict[str, Any]
PATHS, DEPTH = 32, 6
JOBS: list[Path] = []
"""Exported ones to use in place of the scripted scenes."""


def jobs(full: bool, folder: Path) -> Iterator[tuple[str, Job]]:
    yield from ((path.name, load_job(job_folder(path))) for path in JOBS)
    for build in () if JOBS else (sets.bust, sets.living_room):
        (own := folder / build.__name__).mkdir()
        yield build.__name__, scripted(*build(128), own, 1024 if full else 256, 128)


def scripted(scene: Any, shots: list[Any], folder: Path, side: int, size: int) -> Job:
    """To be solved from grey."""
    plain = [material(m.name, albedo=0.5) if "Target" in m.name else m for m in scene.materials]
    names = tuple(m.name for m in plain if "Target" in m.name)
    taken = sets.photographed(scene, shots, folder, side, 16)
    return Job(replace(scene, materials=tuple(plain)), taken, Settings(names, MAPS, size=size))


def seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        run()
        dr.sync_thread()
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def steps(full: bool, out: Path) -> Iterator[Row]:
    """Seconds for the first photo's image and gradient, each at 32 paths a pixel and depth 6."""
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(full, Path(folder)):
            job = replace(job, settings=replace(job.settings, depth=DEPTH, solve=MAPS))
            problem = Problem.of(job, job.settings.effort)
            frame = Frame(0, problem.views[0])
            ours, rays = seconds(_step(problem, frame)), 2 * seconds(_bare_rays(problem, frame))
            theirs = seconds(
                stock.prb_gradient(job.scene, job.shots, frame.view.size, PATHS, DEPTH)
            )
            with polarized():  # It lacks much that an exported scene may have.
                papers = np.nan if JOBS else seconds(_papers_step(job, frame.view.size))
            yield {
                "Scene": name,
                "Step": ours,
                "The paper's method": f"{papers:.3g} ({papers / ours:.1f} times)",
                "Mitsuba's prb": f"{theirs:.3g} ({theirs / ours:.1f} times)",
                "The rays alone": rays,
            }


def _step(problem: Problem, frame: Frame) -> Callable[[], object]:
    renderer, photo = (
        Renderer(problem.device_scene, problem.own_maps, 0),
        read_photo(problem.job.shots[0]),
    )
    rows = frame.analyzer(problem.job.shots[0])[: problem.device_scene.components]

    def run() -> object:
        gradient, residual = (
            blank(problem.atlas.count),
            analyzed(rows, renderer.stokes(frame, PATHS)) - photo.values,
        )
        renderer.backpropagate(frame, rows[..., None] * residual, PATHS, Gradients(gradient))
        return np.array(gradient)

    return run


def _papers_step(job: Job, size: tuple[int, int]) -> Callable[[], object]:
    method = PaperMethod(job.scene, job.shots, size, job.settings.size, DEPTH)
    photo = read_photo(job.shots[0]).values

    def run() -> object:
        dr.enable_grad(maps := dr.detach(mi.TensorXf(method.maps.tensor())))
        method.maps.set_tensor(maps)
        method.backpropagate(job.shots[0], photo, PATHS)
        return np.array(dr.grad(maps))

    return run


def _bare_rays(problem: Problem, frame: Frame) -> Callable[[], object]:
    """The rays of one render, recorded and traced again with no shading. Blocked ones are lost."""
    device_scene, sampling, rays = problem.device_scene, Sampling.of(PATHS, 0), []
    samples = Samples.of(device_scene, frame.pixels(), sampling)
    _, state = begin(device_scene, samples.camera_ray, samples.random)
    while dr.any(alive := state.alive):
        point = device_scene.geometry.point(state.hit)
        vertex, state = extend(device_scene, problem.own_maps, state)
        shadows = [
            mi.Ray3f(point.ray(light_sample.direction), light_sample.distance)
            for light_sample in vertex.light_samples
        ]
        rays.append((False, point.ray(vertex.incoming), alive & (vertex.weight > 0)))
        rays += [
            (True, ray, alive & (dr.sum(b.light[0]) != 0))
            for ray, b in zip(shadows, vertex.light_samples, strict=True)
        ]
        state.alive &= alive
        dr.eval(rays, state)
    chosen: list[Any] = [(kind, ray, dr.compress(on)) for kind, ray, on in rays if dr.any(on)]
    kept = [(is_shadow, dr.gather(mi.Ray3f, ray, index)) for is_shadow, ray, index in chosen]
    dr.make_opaque([ray for _, ray in kept])

    def traced(
        device_scene: DeviceScene, pixels: Pixels, sampling: Sampling, rays: list[Any]
    ) -> list[mi.Float]:
        found, view = (
            [first_hit(device_scene, Samples.of(device_scene, pixels, sampling).camera_ray)[1]],
            mi.UInt32(0),
        )
        for is_shadow, ray in rays:
            if is_shadow:
                found.append(device_scene.geometry.for_shadows.block(view, ray, mi.Bool(True)))
            else:
                found.append(device_scene.geometry.for_bounces.nearest(view, ray, mi.Bool(True))[1])
        return found

    frozen, pixels = Freezer(), frame.pixels()
    return lambda: frozen(traced, device_scene, pixels, sampling, kept)


def solve(job: Job, folder: Path, **environment: str) -> Metered:
    save_job(job, job_folder(folder))
    return metered(("-m", "dppt", "solve", folder), 1e5, **environment)


def first_run(full: bool, out: Path) -> Iterator[Row]:
    """Seconds for a draft with no kernels cached, and again. Then with another seed and size."""
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(full, Path(folder)):
            for solved in (MAPS, (*MAPS, "auto")):
                job = replace(job, settings=replace(job.settings, quality="draft", solve=solved))
                other = replace(
                    job, settings=replace(job.settings, seed=1, size=job.settings.size - 8)
                )
                with tempfile.TemporaryDirectory() as home:
                    times, kernels = [], []
                    for one in (job, job, other):
                        times.append(solve(one, Path(home, "out"), HOME=home).seconds)
                        kernels.append(len(list(Path(home, ".drjit").iterdir())))
                yield {
                    "Scene": name + " with auto" * ("auto" in solved),
                    "First": times[0],
                    "Second": times[1],
                    "Kernels": kernels[0],
                    "New for the other": kernels[2] - kernels[1],
                }


def scaling(full: bool, out: Path) -> Iterator[Row]:
    """A draft of a small job, and with about ten times as much of each thing."""
    for name in ("Nothing", "Photos", "Pixels", "Texels", "Triangles", "Materials", "Lights"):
        scene, shots = sets.bust(64, 60 if name == "Photos" else 6)
        mesh, materials = ball(rings=316 if name == "Triangles" else 100), scene.materials
        if name == "Materials":
            materials = tuple(replace(materials[0], name=f"Target {k}") for k in range(10))
            mesh = replace(mesh, materials=(mesh.uvs[..., 0].mean(axis=1) * 10).astype(np.uint32))
        if name == "Lights":
            ring = [(4 * np.cos(k), 4 * np.sin(k), 1) for k in range(9)]
            more = [replace(point_lamp(pose(at, up=sets.UP), 2), name=str(at)) for at in ring]
            shots = [replace(one, lamps=(*one.lamps, *more)) for one in shots]
        with tempfile.TemporaryDirectory() as folder:
            sizes = 304 if name == "Pixels" else 96, 405 if name == "Texels" else 128
            job = scripted(
                replace(scene, meshes=(mesh,), materials=materials), shots, Path(folder), *sizes
            )
            job = replace(
                job, settings=replace(job.settings, quality="draft", solve=(*MAPS, "auto"))
            )
            best = min(solve(job, Path(folder)) for _ in range(2))
            error = json.loads(Path(folder, "report.json").read_bytes())["error"]
        yield {
            "Ten times the": name,
            "Seconds": best.seconds,
            "Peak MB": best.megabytes,
            "Misfit": error,
        }


def leaks(full: bool, out: Path) -> Iterator[Row]:
    """Resident megabytes during 2,000 steps."""
    with tempfile.TemporaryDirectory() as folder:
        job = scripted(*sets.bust(32, 4), Path(folder), 48, 32)
        problem = Problem.of(job, job.settings.effort)
        tracer = Tracer(0)
        observations = gather(problem, Measurements(problem.job.shots), tracer.frozen)
    objective, row = problem.objective(observations, tracer), {}
    prior = MapPrior.build(problem.atlas).anchored(objective.parameters, problem.own_maps)
    for number, _step_taken in enumerate(
        islice(refine(objective, prior, State.at(objective.parameters.start())), 2000), 1
    ):
        if number in (100, 1000, 2000):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            row[f"Step {number}"] = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
    yield row
