"""Stratified and adaptive sampling: less noise, and the same mean."""

from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np
from models import camera, material, point_lamp, pose, shot, square

from dppt.dppt_addon.model.scene import Scene
from dppt.dppt_addon.tracing.allotment import AdaptiveRenderer, Allotment
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.freezer import Freezer
from dppt.dppt_addon.tracing.integrator import render
from dppt.dppt_addon.tracing.sampling import Random, Sampling
from dppt.dppt_addon.tracing.views import Pixels, group


def test_the_ranks_of_a_stream_fill_every_stratum_of_each_dimension():
    lane = dr.arange(mi.UInt32, 16 * 4096)
    random = Random.seeded(mi.UInt32(7), lane // 16, lane % 16)
    numbers = np.array([np.array(random.one()) for _ in range(12)]).reshape(12, 4096, 16)
    assert (np.sort((numbers * 16).astype(int)) == np.arange(16)).all()
    for rank in (0, 5):  # Each path alone is as random as ever.
        assert np.abs(np.cov(numbers[..., rank]) * 12 - np.eye(12)).max() < 0.07


def test_each_pixel_gets_a_path_and_the_total_is_kept():
    deviations = np.random.default_rng(0).random(1000) ** 40
    for paths in (1, 2, 8):
        counts = np.array(Allotment.of(deviations, paths).count)
        assert counts.min() >= 1
        assert counts.sum() == 1000 * paths


def test_paths_go_where_the_noise_is_and_bias_nothing():
    """A small patch has stripes that are finer than the pixels."""
    albedo = np.full((256, 256, 3), 0.5)
    albedo[:64, :64] = np.random.default_rng(0).random((64, 64, 1)) > 0.5
    lamp = point_lamp(pose((1, 1, 4)), 50)
    views = group(
        [shot(camera(pose((0, 0, 5)), 0.39), [lamp, replace(lamp, name="Twin")])], [(32, 32)]
    )
    scene = DeviceScene.build(Scene((square(),), (material(albedo=albedo),)), views, 2)
    pixels, frozen = Pixels.grid(0, 32, range(32)), Freezer()
    adaptive, seeds = AdaptiveRenderer(pixels, 0.5), [Sampling.of(8, seed) for seed in range(64)]
    truth = np.array(render(scene, None, pixels, Sampling.of(4096, 99))[0].x)
    even = np.array([frozen(render, scene, None, pixels, one)[0].x for one in seeds]) - truth
    uneven = np.array([adaptive.render(frozen, scene, None, one)[0].x for one in seeds]) - truth
    assert np.square(uneven[4:]).mean() < np.square(even[4:]).mean() / 4
    assert np.square(uneven.mean(axis=0)).mean() < np.square(even.mean(axis=0)).mean() / 2
