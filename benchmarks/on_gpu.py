"""What has to hold on a GPU. None of it needs Blender."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import every_feature
import numpy as np
import speed

from dppt.dppt_addon.jobs.folder import job_folder, load_job, save_job
from dppt.dppt_addon.photos.files import read_image

TESTS = ("closed_forms", "against_mitsuba", "gradients", "shape", "fitting")


def physics(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """The tests of the physics, the gradients and the fit, on the GPU."""
    for name in TESTS:
        command = [sys.executable, "-m", "pytest", "-q", f"tests/test_{name}.py"]
        environment, root = os.environ | {"DPPT_TEST_DEVICE": "gpu"}, Path(__file__).parents[1]
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        print(done.stdout + done.stderr if done.returncode else "", end="", file=sys.stderr)
        yield {
            "Tests": name,
            "Outcome": "failed" if done.returncode else done.stdout.splitlines()[-1],
        }


def same_numbers(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """The relative difference between the GPU's numbers and the CPU's, for each feature."""
    with tempfile.TemporaryDirectory() as name:
        script = Path(__file__).with_name("bench.py")
        subprocess.run([sys.executable, script, "--on-cpu", name], check=True)
        expected = dict(np.load(Path(name, "cpu.npz")))
        for feature, found in every_feature.numbers(load_job(job_folder(Path(name))), Path(name)):
            size = np.linalg.norm(expected[feature])
            yield {
                "Feature": feature,
                "Difference": np.linalg.norm(found - expected[feature]) / size,
            }


def on_cpu(folder: Path) -> None:
    """For `same_numbers`, in a process of its own."""
    save_job(every_feature.job(folder), job_folder(folder))
    np.savez(
        folder / "cpu.npz", **dict(every_feature.numbers(load_job(job_folder(folder)), folder))
    )


def agreement(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """A draft's albedo on the GPU against the CPU's, beside two seeds on the CPU."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scene, job in speed.jobs(False, folder):
            maps, times = [], []
            for device, seed in (("cpu", 0), ("cpu", 1), ("gpu", 0)):
                settings = replace(job.settings, device=device, seed=seed, quality="draft")
                times.append(speed.solve(replace(job, settings=settings), folder / "out").seconds)
                maps.append(read_image(min(folder.glob("out/*_albedo*.exr")))[0].astype(np.float32))
            seeds, devices = (np.square(one - maps[0]).mean() ** 0.5 for one in maps[1:])
            yield {
                "Scene": scene,
                "GPU": devices,
                "Another seed": seeds,
                "CPU s": times[1],
                "GPU s": times[2],
            }
