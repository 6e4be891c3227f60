"""A job of real size: many large JPEGs of a ball of a million triangles, and 4096² maps."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import flaws
import numpy as np
import sets
from metering import metered
from models import ball, material

from dppt.dppt_addon.jobs.folder import job_folder, save_job
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Array, Scene
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.photos.files import read_image, write_image
from dppt.dppt_addon.photos.resampling import interpolated
from dppt.dppt_addon.sensor.analyzer import analyzed
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.images import Frame, Renderer
from dppt.dppt_addon.tracing.views import group

SIZE, WIDTH, HEIGHT, PHOTOS = 4096, 6000, 4000, 100


def truth() -> dict[str, Array]:
    """Each map repeats a pattern that has detail at the texel."""
    return {
        name: np.tile(pixels.astype(np.float32), (8, 8, 1))
        for name, pixels in sets.patterns(SIZE // 8).items()
    }


def make(folder: Path) -> None:
    """The photos have direct light and two paths for each four pixels, to be made in minutes.

    They have vignetting and a tone curve. The flash is guessed, and the cameras and the mesh are
    about four pixels off.
    """
    random = np.random.default_rng(0)
    scene = Scene((ball(rings=500),), (material(**truth()),))
    shots = [
        replace(one, photo=folder / f"{index}.jpg", camera=replace(one.camera, span=0.83))
        for index, one in enumerate(sets.bust(4, PHOTOS // 2)[1])
    ]
    views = group(shots, [(WIDTH, HEIGHT)] * PHOTOS)
    renderer = Renderer(DeviceScene.build(scene, views, 2), None, 0)
    for frame in (Frame(index, view, 2) for index, view in enumerate(views)):
        if not all(shots[index].photo.exists() for index in frame.view.shots):
            stokes = renderer.stokes(frame, 2)
            for shot in (shots[index] for index in frame.view.shots):
                light = flaws.vignette(analyzed(frame.analyzer(shot), stokes), random)
                photo = flaws.tone(2 * light.astype(np.float32))
                write_image(shot.photo, photo.repeat(2, axis=0).repeat(2, axis=1))
    stated = flaws.Shoot(replace(scene, materials=(material(albedo=0.5),)), shots, WIDTH // 4)
    for flaw in (flaws.mesh, flaws.cameras, flaws.flash):
        stated = flaw(stated, random)
    for count in (PHOTOS // 4, PHOTOS):
        own = [s for k, s in enumerate(stated.shots) if k // 2 % (PHOTOS // count) == 0]
        job = Job(stated.scene, tuple(own), Settings(size=SIZE, quality="draft"))
        save_job(job, job_folder(folder / str(count)))


def real_job(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """`dppt solve` at draft quality. The photos stay in the output folder, for the next time."""
    folder = out.absolute() / "real-job"
    folder.mkdir(exist_ok=True)
    make(folder)
    for count in (PHOTOS, PHOTOS // 4):
        own = folder / str(count)
        done = metered(("-m", "dppt", "solve", own))
        print("\n".join(done.lines), file=sys.stderr)
        true, found = truth()["albedo"], read_image(own / "Target_albedo.exr")[0].astype(np.float32)
        blurred = {
            side: interpolated(interpolated(true, (side, side)), true.shape)
            for side in (1024, 2048)
        }
        error = {
            n: np.square(x - true)[512:-512].mean() ** 0.5 for n, x in {0: found, **blurred}.items()
        }
        yield {
            "Photos": len(json.loads((own / "report.json").read_bytes())["shots"]),
            "Seconds": done.seconds,
            "Peak GB": done.megabytes / 1024,
            "Albedo error": error[0],
            "That of the truth at 2048²": error[2048],
            "At 1024²": error[1024],
        }
