"""Seconds for one photo's image and gradient, for a job that `dppt export` wrote.

python benchmarks/step.py DIR [--spp 32] [--depth 6]
"""

import argparse
import json
import statistics
import time
from dataclasses import replace
from pathlib import Path

import drjit as dr

from dppt.dppt_addon.jobs import devices
from dppt.dppt_addon.jobs.folder import job_folder, load_job
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.settings import MAPS


def step_seconds(job: Job) -> float:
    """Every pixel of the first photo: one render for the residual, then as many paths replayed."""
    from dppt.dppt_addon.fitting.problem import Problem
    from dppt.dppt_addon.photos.measurements import read_photo
    from dppt.dppt_addon.tracing.derivatives import Gradients
    from dppt.dppt_addon.tracing.images import Frame, Imager
    from dppt.dppt_addon.tracing.maps import blank

    problem, photo, times = (
        Problem.of(job, job.settings.effort),
        read_photo(job.shots[0]).values,
        [],
    )
    imager, frame = (
        Imager(problem.stage, problem.own_maps, 0),
        Frame(0, problem.views[0]),
    )
    analyzer = frame.analyzer(job.shots[0])[: problem.stage.components, ..., None]
    for _ in range(9):
        began, gradient = time.perf_counter(), blank(problem.atlas.count)
        residual = (analyzer * imager.stokes(frame, job.settings.spp)).sum(axis=0) - photo
        imager.backpropagate(frame, analyzer * residual, job.settings.spp, Gradients(gradient))
        dr.eval(gradient)
        dr.sync_thread()
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--spp", type=int, default=32)
    parser.add_argument("--depth", type=int, default=6)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    device, job = devices.activate(arguments.device), load_job(job_folder(arguments.out))
    settings = replace(job.settings, spp=arguments.spp, depth=arguments.depth, solve=MAPS)
    print(
        json.dumps(
            {"device": device, "seconds": round(step_seconds(replace(job, settings=settings)), 4)}
        )
    )


if __name__ == "__main__":
    main()
