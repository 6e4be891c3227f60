"""The paper's experiments on gradients: their errors, and their cost on long paths."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import baselines
import drjit as dr
import mitsuba as mi
import numpy as np
import sets
import stock
from metering import metered

from dppt.dppt_addon.model.scene import Array
from dppt.dppt_addon.model.settings import MAPS, Replay
from dppt.dppt_addon.sensor.analyzer import image_slopes, shot_rows
from dppt.dppt_addon.tracing import paths
from dppt.dppt_addon.tracing.derivatives import Gradients
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.forward import render_derivative
from dppt.dppt_addon.tracing.freezer import Freezer
from dppt.dppt_addon.tracing.integrator import backpropagate
from dppt.dppt_addon.tracing.maps import CHANNELS, Atlas, blank
from dppt.dppt_addon.tracing.materials import as_maps
from dppt.dppt_addon.tracing.sampling import Sampling
from dppt.dppt_addon.tracing.transfer import upload
from dppt.dppt_addon.tracing.views import Pixels, group

Row = dict[str, Any]
SIZE, DEPTHS, PATIENCE = 32, (4, 8, 32, 64, 128), 60
NOISES = (1e-4, 1e-2, 1.0)
"""P-PRB is given the best of these."""
REPLAYS = {
    "Full cache": Replay("full", 1, 0, 0),
    "Exact": Replay("exact", 8, 0, 0),
    "Hybrid (2, 0.5)": Replay("hybrid", 2, 0.5, 1e-3),
    "Hybrid (4, 0.9)": Replay("hybrid", 4, 0.9, 1e-3),
}
BASELINES: dict[str, Callable[..., Any]] = {
    "P-RB": baselines.radiative_backpropagation,
    "P-PRB": baselines.inverting_replay,
    "Conventional": baselines.conventional,
}


class Trial:
    """The gradient of the sum of the first photo, by a map or by a sheet's angle."""

    def __init__(self, built: sets.Set, by: str, size: tuple[int, int], depth: int) -> None:
        (scene, (first, *_)), atlas = built, Atlas({"Target": SIZE})
        views = group([first], [size])
        device_scene = DeviceScene.build(scene, views, depth).recovering(scene, atlas, MAPS)
        self.device_scene, self.by = device_scene.turning({by}, scene, views), by
        self.maps, self.pixels = (
            as_maps(scene.materials, atlas),
            Pixels.grid(0, size[0], range(size[1])),
        )
        rows = shot_rows(first, *image_slopes(first.camera, size))[: device_scene.components]
        self.adjoint, self._frozen = [mi.Color3f(upload(row)) for row in rows], Freezer()

    def gradient(
        self,
        paths: int,
        method: Callable[..., Any] = backpropagate,
        replay: str = "Full cache",
        more: tuple[float, ...] = (),
    ) -> Array:
        found, device_scene = (
            blank(SIZE**2) if self.by in MAPS else blank(1, 1),
            replace(self.device_scene, replay=REPLAYS[replay]),
        )
        gradients = Gradients(found) if self.by in MAPS else Gradients(angle=found)
        call = method if method is baselines.conventional else partial(self._frozen, method)
        call(
            device_scene,
            self.maps,
            self.pixels,
            Sampling.of(paths, 1),
            self.adjoint,
            gradients,
            *more,
        )
        return (
            np.array(found).reshape(-1, 8)[:, CHANNELS[self.by]]
            if self.by in MAPS
            else np.array(found)
        )

    def forward_error(self, paths: int) -> float:
        change, turn, maps = np.zeros((SIZE**2, 8)), dr.opaque(mi.Float, 0), mi.Float(self.maps)
        change[:, CHANNELS.get(self.by, slice(0))] = np.random.default_rng(0).random((SIZE**2, 1))
        along = upload(change) if self.by in MAPS else None
        ours = render_derivative(
            self.device_scene, self.maps, self.pixels, Sampling.of(paths, 1), along
        )
        dr.enable_grad(turn if along is None else maps)
        dr.set_grad(*((turn, 1) if along is None else (maps, along)))
        image = baselines.unrolled(
            self.device_scene, maps, turn, self.pixels, Sampling.of(paths, 1)
        )
        return distance(np.array(ours), np.array(dr.forward_to(image)))


def distance(found: Array, reference: Array) -> float:
    return float(np.linalg.norm(found - reference) / np.linalg.norm(reference))


def gradients(full: bool, out: Path) -> Iterator[Row]:
    """Relative error against conventional differentiation of the same paths."""
    side, count = (256, 16) if full else (64, 32)
    for build, by in (
        (sets.living_room, "albedo"),
        (sets.metal_vase, "normal"),
        (sets.clock, "roughness"),
        (sets.cornell_box, "Sheet"),
    ):
        trial = Trial(build(SIZE), by, (side, side), 6)
        reference = trial.gradient(count, baselines.conventional)
        inverting = (trial.gradient(count, baselines.inverting_replay, more=(u,)) for u in NOISES)
        yield {
            "Scene, parameter": f"{build.__name__}, {by}",
            "Reverse": distance(trial.gradient(count), reference),
            "Forward": trial.forward_error(count),
            "P-PRB": min(distance(one, reference) for one in inverting),
            "P-RB": distance(trial.gradient(count, baselines.radiative_backpropagation), reference),
        }


def hybrid(full: bool, out: Path) -> Iterator[Row]:
    """Relative error against the full cache, without Russian roulette."""
    survival, paths.LEAST_SURVIVAL = paths.LEAST_SURVIVAL, 1
    for build, by in ((sets.hall, "albedo"), (sets.metal_vase, "normal")):
        for depth in (64, 128):
            trial = Trial(build(SIZE), by, (320, 180) if full else (64, 36), depth)
            reference, *others = (trial.gradient(4, replay=name) for name in REPLAYS)
            errors = dict(
                zip(list(REPLAYS)[1:], (distance(o, reference) for o in others), strict=True)
            )
            yield {"Scene, depth": f"{build.__name__}, {depth}", **errors}
    paths.LEAST_SURVIVAL = survival


def long_paths(full: bool, out: Path) -> Iterator[Row]:
    """Seconds and peak megabytes for one gradient, each in a process of its own."""
    for method in (*REPLAYS, *BASELINES, "Mitsuba's prb"):
        row: Row = {"Method": method}
        for label, depth in [*((str(d), d) for d in DEPTHS), ("32, with roulette", 32)]:
            roulette_off = label == str(depth)
            arguments = json.dumps([method, depth, full, not roulette_off])
            command = Path(__file__).with_name("bench.py"), "--one", arguments
            row[label] = (
                "not run" if roulette_off and "over the limit" in row.values() else "over the limit"
            )
            with suppress(subprocess.CalledProcessError):
                if row[label] != "not run":
                    done = metered(command, PATIENCE * (1 + 9 * full))
                    row[label] = f"{done.lines[-1]} s, {done.megabytes:.0f} MB"
        yield row


def one_long_path(method: str, depth: int, full: bool, roulette: bool) -> str:
    size = (1280, 720) if full else (160, 90)
    if not roulette:
        paths.LEAST_SURVIVAL = 1
    run: Callable[[], object]
    if method in REPLAYS or method in BASELINES:
        trial = Trial(sets.hall(SIZE), "albedo", size, depth)
        run = partial(
            trial.gradient,
            1,
            BASELINES.get(method, backpropagate),
            method if method in REPLAYS else "Full cache",
        )
    else:
        run = stock.prb_gradient(*sets.hall(SIZE), size, 1, depth, roulette, with_image=False)
    times = []
    for _ in range(2 if method == "Conventional" else 4):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return f"{min(times):.3g}"
