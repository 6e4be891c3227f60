"""Images that take several launches, through kernels that are recorded once."""

import numpy as np
import pytest
from models import camera, material, pose, shot, square

from dppt.dppt_addon.model.scene import Scene
from dppt.dppt_addon.tracing import images
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.views import group


def test_strips_and_passes_of_uneven_size_give_the_same_image(monkeypatch):
    monkeypatch.setattr(images.budget(), "lanes", images.PASS * 16 * 5)
    ramp = np.linspace(0, 1, 64).reshape(64, 1, 1) * np.ones((1, 2, 3))
    scene = Scene((square(),), (material(emission=ramp),))
    one = shot(camera(pose((0, 0, 1)), 1, orthographic=True))
    (view,) = group([one], [(16, 16)])
    renderer = images.Renderer(DeviceScene.build(scene, [view], 1), None, 0)
    expected = ramp[16:48, 0, 0].reshape(16, 2).mean(axis=1)
    for paths in (32, 1, 2, 35, 0):
        rows = renderer.stokes(images.Frame(0, view), paths)[0].mean(axis=(1, 2))
        assert rows == pytest.approx(expected, abs=0.01)
