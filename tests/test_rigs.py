"""Animated cameras, turntables, UDIM tiles and shared islands, from Blender and back."""

from pathlib import Path

import bpy
import numpy as np
import pytest
from models import blocks, traced
from studio import (
    add_camera,
    add_light,
    add_mesh,
    assert_like_cycles,
    assign,
    bumps,
    cycles,
    exported,
    feed,
    new_image,
    new_material,
    new_world,
    node,
    patches,
    principled,
)

from dppt.dppt_addon.blender import rig
from dppt.dppt_addon.blender.pipeline import make_job
from dppt.dppt_addon.capture.shot_list import Row
from dppt.dppt_addon.common.errors import InputError
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.photos.files import write_image


def animate(obj, name, *values):
    for frame, value in enumerate(values, 1):
        setattr(obj, name, value)
        obj.keyframe_insert(name, frame=frame)


def job_for(*frames):
    rows = [Row("", Path("a.exr"), frame=str(frame)) for frame in frames]
    return make_job(bpy.context, rows, Settings(), needs_photos=False)


@pytest.fixture
def turntable(scene):
    """A monkey that turns above a floor that does not, under a camera and a light that move too."""
    assign(scene.render, resolution_x=64, resolution_y=48)
    material = new_material()
    feed(
        principled(material),
        {"Normal": node(material, "NormalMap", {"Color": (0.7, 0.5, 1, 1)}).outputs[0]},
    )
    monkey = add_mesh("monkey", material, location=(0.3, 0, 0.8))
    add_mesh("plane", new_material("Floor"), size=6)
    new_world((0.1, 0.1, 0.1, 1))
    animate(monkey, "rotation_euler", (0, 0, 0), (0, 0, 1), (0.3, 0, 2.5))
    animate(add_camera(), "location", (0.8, -4, 3), (1.2, -4, 3.3), (0.2, -4.5, 3))
    animate(add_light(), "location", (2, -1.5, 3), (-2, -2, 3), (0, -3, 2))
    scene.frame_set(2)
    return monkey


def test_each_frame_renders_as_in_cycles(scene, turntable, tmp_path):
    job = job_for(1, 3)
    assert (scene.frame_current, turntable.rotation_euler.z) == (2, 1)
    for frame, shot in zip((1, 3), job.shots, strict=True):
        scene.frame_set(frame)
        ours, theirs = traced(job.scene, shot, (64, 48), 128, 14)[1], cycles(tmp_path)
        assert np.abs(blocks(ours, 4) - blocks(theirs, 4)).mean() < 0.07 * theirs.mean()


def test_a_sheet_on_an_animated_camera_turns_with_it(scene, turntable):
    sheet = rig.add_sheet(scene.collection, "LINEAR")
    assign(sheet, parent=scene.camera, location=(0, 0, -0.2))
    animate(scene.camera, "delta_rotation_euler", (0, 0, 0), (0, 0, 0), (0.1, 0.3, 0))
    job = job_for(3)
    scene.frame_set(3)
    still = exported()
    moved, expected = (traced(one.scene, one.shots[0], (16, 16), 256)[0] for one in (job, still))
    assert np.abs(blocks(moved - expected, 4)).max() < 0.02 * expected.max()


def test_a_mesh_that_changes_shape_is_refused(turntable):
    animate(turntable, "scale", (1, 1, 1), (1, 1, 1), (1, 2, 1))
    with pytest.raises(InputError, match='"Suzanne" changes its shape'):
        job_for(1, 3)


def side_by_side(material, shifts):
    for x, shift in zip((-1.05, 1.05), shifts, strict=True):
        for corner in add_mesh("plane", material, location=(x, 0, 0)).data.uv_layers[0].uv:
            corner.vector = shift(*corner.vector)


def photograph(scene, folder):
    assign(scene.render, resolution_x=48, resolution_y=32)
    job = exported()
    write_image(folder / "a.exr", np.float32(traced(job.scene, job.shots[0], (48, 32), 64)[1]))
    scene.dppt.shots.add().photo = str(folder / "a.exr")
    assign(
        scene.dppt,
        size=4,
        solve_roughness=False,
        solve_normal=False,
        solve_auto=False,
        out=str(folder / "out"),
    )


def test_udim_tiles_get_maps_of_their_own(scene, tmp_path):
    material, truth = new_material("Skin"), {1001: patches(4, 1), 1012: patches(4, 2)}
    for tile, pixels in truth.items():
        write_image(tmp_path / f"skin.{tile}.exr", np.float32(pixels))
    image = assign(bpy.data.images.load(str(tmp_path / "skin.1001.exr")), source="TILED")
    assert [tile.number for tile in image.tiles] == list(truth)
    texture = node(material, "TexImage", image=image)
    feed(principled(material), {"Base Color": texture.outputs[0]})
    side_by_side(
        material, [lambda u, v, k=k: (k + 0.15 + 0.7 * u, k + 0.15 + 0.7 * v) for k in (0, 1)]
    )
    add_camera((0, -1, 6))
    add_light()
    assert_like_cycles(tmp_path)
    photograph(scene, tmp_path)
    before = cycles(tmp_path)

    material.node_tree.nodes.remove(texture)
    bpy.ops.dppt.optimize()
    assert sorted(path.name for path in (tmp_path / "out").glob("*albedo*.exr")) == [
        "Skin_albedo.1001.exr",
        "Skin_albedo.1012.exr",
    ]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    for path in (tmp_path / "out").glob("*.exr"):
        path.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert np.abs(blocks(cycles(tmp_path) - before, 4)).mean() < 0.04 * before.mean()
    assert_like_cycles(tmp_path)


def test_uvs_that_run_on_across_tiles_repeat(scene):
    for corner in (
        add_mesh("grid", new_material(), x_subdivisions=2, y_subdivisions=2).data.uv_layers[0].uv
    ):
        corner.vector *= 2
    add_camera()
    assert [material.tile for material in exported().scene.materials] == [0]


def test_mirrored_islands_on_two_objects_share_their_texels(scene, tmp_path):
    material, truth = new_material(), bumps()
    texture = node(material, "TexImage", image=new_image(truth))
    bump = node(material, "NormalMap", {"Color": texture.outputs[0]})
    feed(principled(material), {"Normal": bump.outputs[0]})
    side_by_side(material, (lambda u, v: (u, v), lambda u, v: (1 - u, v)))
    add_camera((0, -1, 6))
    add_light(location=(0, 2, 3))
    assert_like_cycles(tmp_path)
    photograph(scene, tmp_path)
    material.node_tree.nodes.remove(bump)
    assign(scene.dppt, solve_albedo=False, solve_normal=True)
    bpy.ops.dppt.optimize()
    found = np.reshape(bpy.data.images["Material normal"].pixels, (4, 4, 4))[::-1, :, :3]
    assert np.median(np.abs(found - truth)) < 0.01
