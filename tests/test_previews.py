"""What the worker sends to the viewport, and the colours that it gets."""

import time
from dataclasses import replace

import numpy as np
import pytest
from models import linear, material, point_lamp, pose, shot, traced
from test_fitting import TILE, TOP, capture, from_grey, under_lamps

from dppt.dppt_addon.jobs.run import Order, Run
from dppt.dppt_addon.jobs.solving import Solve
from dppt.dppt_addon.jobs.summary import Summary
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Filter
from dppt.dppt_addon.model.settings import Settings

colouring = pytest.importorskip("dppt.ui.overlay.colouring", exc_type=ImportError)
FLASHED = shot(TOP, [point_lamp(pose((0, 0.1, 5)), 60, filter=linear(0))])


def layers_of(task, scene, shots):
    run = Run(Order(task, watched=True), Job(scene, tuple(shots), Settings(size=8)))
    run.start()
    run.outcome()
    return run.layers


def warmth(layers, mode, channel, analyzer=None):
    """Red less blue: positive for orange and yellow."""
    painting, _ = colouring.paint_surfaces(layers, layers, mode, channel, analyzer or Filter())
    colors, seen = painting["Target"]
    assert seen.all()
    return colors[..., 0].astype(int) - colors[..., 2]


def test_the_gradient_is_orange_where_the_albedo_is_too_high(tmp_path):
    halves = np.where(np.arange(8)[:, None, None] < 4, 0.2, 0.8) * np.ones((8, 8, 3))
    shots = capture(tmp_path, replace(TILE, materials=(material(albedo=halves),)), under_lamps())
    layers = layers_of("preview the error's gradient", from_grey(TILE), shots)
    colors = warmth(layers, "GRADIENT", "Albedo")
    assert colors[1:3].min() > 50
    assert colors[5:7].max() < -50
    assert warmth(layers, "CONFIDENCE", "Albedo").min() > 150
    assert layers["Target"]["residual"][1:3].mean() == pytest.approx(0.35, abs=0.1)


def test_without_photos_a_crossed_analyzer_shows_no_gradient_by_roughness():
    layers = layers_of("preview the view's gradient", from_grey(TILE), [FLASHED])
    assert warmth(layers, "GRADIENT", "Roughness", linear(0))[3:5, 3:5].max() < -150
    assert np.abs(warmth(layers, "GRADIENT", "Roughness", linear(90))).max() < 15
    assert warmth(layers, "GRADIENT", "Albedo", linear(90)).min() > 50


def test_one_trace_gives_the_view_through_any_analyzer():
    stokes = layers_of("preview the view", TILE, [FLASHED])["Camera"]["stokes"]
    ratios = []
    for analyzer in (linear(0), linear(90), Filter("CIRCULAR_LEFT")):
        camera = replace(TOP, filter=analyzer)
        picture, _ = colouring.paint_view(stokes, "PHOTO", camera)
        photo = traced(TILE, replace(FLASHED, camera=camera), TOP.resolution, 64)[1]
        ratios.append(np.median(picture / photo))
    assert ratios == pytest.approx([ratios[0]] * 3, rel=0.01)


def test_a_fit_shows_its_maps_live_and_keeps_them_when_stopped(tmp_path):
    job = Job(
        from_grey(TILE), capture(tmp_path, TILE, under_lamps()), Settings(size=256, quality="final")
    )
    run = Solve(Order("solve", str(tmp_path), began=time.time(), watched=True), job)
    run.start()
    while run.is_alive() and not run.layers:
        time.sleep(0.01)
    assert run.layers["Target"]["albedo"].std() > 0.1
    run.stop()
    run.outcome()
    assert not Summary.read(tmp_path).converged
    assert len(run.errors) < 100
    assert (tmp_path / "Target_albedo.exr").is_file()
