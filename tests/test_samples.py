"""Public files with known answers. DPPT_SAMPLES names the folder that holds them."""

import os
from pathlib import Path

import bpy
import numpy as np
import pytest
import rawpy
from models import camera
from studio import add_camera, add_light, assert_like_cycles, new_world
from test_colmap import rays
from test_sensors import stokes

from dppt.dppt_addon.blender.rig import read_rig
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.measurements import read_photo
from dppt.dppt_addon.photos.metadata import with_metadata

SAMPLES = Path(os.environ.get("DPPT_SAMPLES", ""))
pytestmark = pytest.mark.skipif(not SAMPLES.name, reason="DPPT_SAMPLES is not set")


def test_the_angles_of_four_polarizer_discs():
    _, straight, diagonal = stokes(SAMPLES / "mosaic/polarizer_IMX250MZR.png", "mosaic")
    discs = {(370, 1100): 83.3, (994, 1104): 43.6, (1550, 1100): 175.1, (2100, 1114): 135.5}
    for (x, y), expected in discs.items():
        at = slice(y // 4 - 25, y // 4 + 25), slice(x // 4 - 25, x // 4 + 25)
        found = np.degrees(np.arctan2(diagonal[at].mean(), straight[at].mean()) / 2) % 180
        print(f"{found:.2f}° for {expected}°")
        assert found == pytest.approx(expected, abs=2)


def test_the_grey_patches_of_a_colour_chart():
    """Its light is warmer than the camera was balanced for, and its darker greys catch daylight."""
    path, columns = SAMPLES / "raw/colorchart.dng", range(704, 1260, 110)
    values = read_photo(*with_metadata([Shot(path, camera(np.eye(4)))])).values
    greys = np.array([values[904:950, x - 24 : x + 26].mean(axis=(0, 1)) for x in columns])
    with rawpy.imread(str(path)) as raw:
        counts, balance = (raw.raw_image_visible - 2056.0) / (15000 - 2056), raw.camera_whitebalance
        cells = np.dstack([counts[::2, ::2], counts[::2, 1::2], counts[1::2, 1::2]])
        sensor = [cells[452:475, x // 2 - 12 : x // 2 + 13].mean(axis=(0, 1)) for x in columns]
        by_hand = np.multiply(sensor, balance[:3]) / balance[1] @ raw.color_matrix[:, :3].T
    assert greys == pytest.approx(by_hand, rel=0.015, abs=4e-4)
    balanced = greys / greys[1] * 0.591
    assert balanced[:3] / balanced[:3, 1:2] == pytest.approx(1, abs=0.04)
    chart = [0.9, 0.591, 0.362, 0.198, 0.09, 0.031]
    assert balanced[:, 1] == pytest.approx(chart, rel=0.06, abs=0.015)


def test_the_reprojection_error_of_a_colmap_model(scene):
    bpy.ops.dppt.import_colmap(directory=str(SAMPLES / "colmap"))
    cameras = {one.name: one for one in read_rig(bpy.context).cameras}

    def lines(name):
        return [
            a.split() for a in (SAMPLES / "colmap" / name).read_text().splitlines() if a[0] != "#"
        ]

    points, images, errors = (
        {int(a[0]): a[1:4] for a in lines("points3D.txt")},
        lines("images.txt"),
        [],
    )
    for image, features in zip(images[::2], images[1::2], strict=True):
        seen = np.reshape(np.array(features, float), (-1, 3))
        seen = seen[seen[:, 2] >= 0]
        origins, here = rays(cameras[image[-1]], seen[:, :2])
        toward = np.array([points[int(k)] for k in seen[:, 2]], float) - origins
        miss = toward / np.linalg.norm(toward, axis=1, keepdims=True) - here
        moved = [rays(cameras[image[-1]], seen[:, :2] + 4 * step)[1] for step in np.eye(2)]
        per_pixel = np.stack([(one - here) / 4 for one in moved], axis=2)
        errors += np.linalg.norm(np.linalg.pinv(per_pixel) @ miss[..., None], axis=1).tolist()
    print(f"{np.mean(errors):.4f} pixels")
    assert np.mean(errors) == pytest.approx(0.63, abs=0.01)


def test_mirrored_tangents_shade_as_in_cycles(scene, tmp_path):
    bpy.ops.preferences.addon_enable(module="io_scene_gltf2")
    bpy.ops.import_scene.gltf(
        filepath=str(SAMPLES / "mirrored-tangents/NormalTangentMirrorTest.gltf")
    )
    add_camera((0, -4.5, 0.3))
    add_light("AREA", (3, -3, 2), size=3)
    new_world()
    assert_like_cycles(tmp_path, (256, 192), warnings=1)
