"""Errors on a capture as it is, spoiled as real ones are, and as a colour mosaic.

python benchmarks/spoiled.py CAPTURE [--seconds 120] [--only spoiled]

CAPTURE has scene.blend, shots.csv with analyzers in degrees, and truth/ with the maps of the
material Target as albedo.exr, roughness.exr, normal.exr and the mask scored.exr.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from dppt.dppt_addon.common.color import to_srgb
from dppt.dppt_addon.jobs import devices
from dppt.dppt_addon.jobs.folder import job_folder, load_job, save_job
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Array
from dppt.dppt_addon.model.settings import MAPS
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import read_image, write_image
from dppt.dppt_addon.photos.metadata import shot_size
from dppt.dppt_addon.photos.mosaics import pattern
from dppt.dppt_addon.sensor.analyzer import analyzed

POWER, DEGREES, LEAK, EXPOSURE, NOISE, CLIPPED, QUALITY = 3, 4, 0.01, 0.08, 0.01, 0.007, 92


def read(path: Path) -> Array:
    return read_image(path)[0].astype(np.float32)


def dppt(*arguments: object) -> None:
    command = [sys.executable, "-m", "dppt", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def rephotographed(job: Job, changed: Job, truth: dict[str, Array]) -> list[Array]:
    """The capture's own photos, plus what other analyzers change in a render of the true maps."""
    from dppt.dppt_addon.tracing.device_scene import DeviceScene
    from dppt.dppt_addon.tracing.images import Frame, Renderer
    from dppt.dppt_addon.tracing.views import group

    views, found = group(job.shots, [shot_size(shot) for shot in job.shots]), {}
    renderer = Renderer(
        DeviceScene.build(job.with_maps({"Target": truth}).scene, views, 16), None, 0
    )
    for frame in map(Frame, range(len(views)), views):
        stokes = renderer.stokes(frame, 128)
        for index in frame.view.shots:
            old, new = job.shots[index], changed.shots[index]
            turn = pattern(new, frame.shape)[0] if new.sensor else 0
            rows = frame.analyzer(new, turn) - frame.analyzer(old)
            found[index] = read(old.photo) + analyzed(rows, stokes)
    return [found[index] for index in sorted(found)]


def spoiled(job: Job, truth: dict[str, Array], folder: Path, suffix: str) -> Job:
    def actual(shot: Shot) -> Shot:
        optic = shot.camera.filter
        optic = replace(optic, angle=optic.angle + np.radians(DEGREES), leak=LEAK)
        return replace(shot, camera=replace(shot.camera, filter=optic))

    photos = rephotographed(job, replace(job, shots=tuple(map(actual, job.shots))), truth)
    random = np.random.default_rng(0)
    shots: list[Shot] = []
    white = np.quantile(np.concatenate([p[p > 0.01 * p.max()] for p in photos]), 1 - CLIPPED)
    exposures = random.normal(0, EXPOSURE, len(photos))
    for shot, photo, exposure in zip(job.shots, photos, exposures - exposures.mean(), strict=True):
        light = photo.clip(0) / white * np.exp(exposure)
        light += NOISE * np.sqrt(light + 0.01) * random.normal(size=light.shape)
        image, path = oiio.ImageBuf(np.uint8(to_srgb(light) * 255 + 0.5)), f"{len(shots)}{suffix}"
        image.specmod().attribute("compression", f"jpeg:{QUALITY}")
        image.write(str(folder / path))
        lamps = tuple(
            replace(a, power=tuple(np.divide(a.power, POWER).tolist())) for a in shot.lamps
        )
        exposure = -float(np.log2(white))
        shots.append(replace(shot, photo=folder / path, exposure=exposure, lamps=lamps))
    return replace(job, shots=tuple(shots))


def mosaic(job: Job, truth: dict[str, Array], folder: Path) -> Job:
    """One frame for each photo, of the same size, and so with a third of the numbers."""
    shots = [
        replace(
            s,
            sensor="mosaic-color",
            camera=replace(s.camera, filter=replace(s.camera.filter, angle=0)),
        )
        for s in job.shots
    ]
    for index, photo in enumerate(rephotographed(job, replace(job, shots=tuple(shots)), truth)):
        shots[index] = replace(shots[index], photo=folder / f"{index}.exr")
        write_image(shots[index].photo, (photo * pattern(shots[index], photo.shape)[1]).sum(axis=2))
    return replace(job, shots=tuple(shots))


def score(out: Path, truth: dict[str, Array], scored: Array) -> dict[str, object]:
    """Each map's error, and that of its more confident half over that of the other."""
    found = {name: read(out / f"Target_{name}.exr")[scored] for name in (*MAPS, "confidence")}
    a, b = (2 * side - 1 for side in (found["normal"], truth["normal"][scored]))
    errors = {
        "albedo": np.square(found["albedo"] - truth["albedo"][scored]).mean(axis=1),
        "roughness": np.abs(found["roughness"] - truth["roughness"][scored])[:, 0],
        "normal": np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(1))),
    }
    report, result = json.loads((out / "report.json").read_text(encoding="utf-8")), {}
    for index, name in enumerate(MAPS):
        power, ranked = (
            1 / (1 + (name == "albedo")),
            errors[name][np.argsort(found["confidence"][:, index])],
        )
        unsure, sure = (half.mean() ** power for half in np.array_split(ranked, 2))
        if name in report["solved"]:
            result[name] = round(float(ranked.mean() ** power), 4), round(float(sure / unsure), 2)
    return {**result, **{key: report[key] for key in ("seconds", "findings", "warnings")}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--maps", default=",".join(MAPS))
    parser.add_argument("--only", action="append")
    arguments = parser.parse_args()
    capture = arguments.capture
    truth = {name: read(capture / "truth" / f"{name}.exr") for name in MAPS}
    scored = read(capture / "truth" / "scored.exr")[..., 0] > 0.5
    devices.activate("auto")
    with tempfile.TemporaryDirectory(prefix="dppt-") as name:
        folder, inputs = Path(name), (capture / "scene.blend", "--shots", capture / "shots.csv")
        options = "--material", "Target", "--size", len(scored), "--solve", f"{arguments.maps},auto"
        dppt("export", *inputs, *options, "--out", folder)
        job = load_job(job_folder(folder))
        variants = {
            "uncalibrated": lambda: replace(
                job, settings=replace(job.settings, solve=job.settings.maps)
            ),
            "clean": lambda: job,
            "spoiled": lambda: spoiled(job, truth, folder, ".jpg"),
            "spoiled-png": lambda: spoiled(job, truth, folder, ".png"),
            "mosaic": lambda: mosaic(job, truth, folder),
        }
        for variant in arguments.only or variants:
            save_job(variants[variant](), job_folder(folder / variant))
            dppt("solve", folder / variant, "--seconds", arguments.seconds)
            print(
                variant,
                json.dumps(score(folder / variant, truth, scored), ensure_ascii=False),
                flush=True,
            )


if __name__ == "__main__":
    main()
