"""DPPT replaces only what it wrote and nobody has changed since."""

import shutil

import bpy
import numpy as np
import pytest
from commanding import (
    COLOR,
    NAME,
    STEM,
    assert_painted,
    colors,
    dppt,
    inputs,
    open_with_shots,
    result_files,
)
from studio import add_mesh, assign, feed, new_image, node, principled

from dppt.dppt_addon.blender.images import Images
from dppt.dppt_addon.blender.materials import read_material
from dppt.dppt_addon.blender.shapes import add_shape
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.common.ledger import Ledger, delivering
from dppt.dppt_addon.photos.files import read_image, write_image

BRIEF = ("--size=8", "--quality=draft", "--solve=albedo,roughness,normal")
BLUE = (0.05, 0.1, 0.8)


def briefly(scene, **more):
    assign(scene.dppt, **{"size": 8, "quality": "draft", "solve_auto": False} | more)
    return scene


def albedo():
    return bpy.data.materials[NAME].node_tree.nodes["DPPT albedo"].image


def test_a_map_that_was_painted_on_outlives_optimize_and_revert(folder):
    briefly(open_with_shots(folder))
    bpy.ops.dppt.optimize()
    for count, ending in enumerate((bpy.ops.dppt.optimize, bpy.ops.dppt.revert), 1):
        albedo().pixels = [*BLUE, 1] * 64
        albedo().pack()
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.revert_mainfile()
        ending()
        bpy.ops.wm.save_mainfile()
        bpy.ops.wm.revert_mainfile()
        assert sum(np.allclose(colors(i), BLUE, atol=0.01) for i in bpy.data.images) == count
    assert len(bpy.data.images) == 2


def test_a_shape_that_was_sculpted_on_outlives_revert(scene):
    for sculpted in (False, True):
        keys = (mesh := add_mesh("cube")).data
        add_shape(scene, mesh.name, np.ones((8, 3)))
        keys.shape_keys.key_blocks[1].data[0].co.x += sculpted
        bpy.ops.dppt.revert()
        assert (keys.shape_keys is not None) == sculpted
    assert keys.shape_keys.key_blocks[1].mute


@pytest.mark.parametrize(
    "name", ["report.html", f"{STEM}_normal.exr", "result.blend", "job/job.json"]
)
def test_the_users_own_file_is_named_before_the_work_begins(folder, name):
    (own := folder / "out" / name).parent.mkdir(parents=True)
    own.write_text("mine")
    said = dppt("optimize", *inputs(folder), "--out", folder / "out", status=2)
    assert str(own) in said
    assert "Device" not in said
    assert [path.read_text() for path in (folder / "out").rglob("*.*")] == ["mine"]


def test_a_result_is_replaced_only_while_it_is_as_it_was_written(folder):
    out = folder / "out"
    command = "optimize", *inputs(folder), "--out", out, *BRIEF
    (own := out / "job" / "progress" / "week 1.npz").parent.mkdir(parents=True)
    own.write_text("mine")
    dppt(*command)
    dppt(*command, "--resume")
    assert [*own.parent.iterdir()] == [own]
    bpy.ops.wm.open_mainfile(filepath=str(out / "result.blend"))
    assert albedo().filepath == f"//{STEM}_albedo.png"
    add_mesh("cube")
    bpy.ops.wm.save_mainfile()
    edited = result_files(out)
    assert 'result.blend" has been changed' in dppt(*command, "--resume", status=2)
    assert result_files(out) == edited

    (out / ".dppt.json").unlink()  # As in a folder of the first release.
    dppt(*command, "--resume")
    assert (out / "kept-1" / "result.blend").read_bytes() == edited["result.blend"]


def test_a_file_that_appears_during_a_run_is_moved_aside(tmp_path):
    with delivering(tmp_path, ["a"]) as staged:
        (staged / "a").write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert [(tmp_path / name).read_text() for name in ("a", "kept-1/a")] == ["ours", "mine"]
    assert Ledger(tmp_path).is_ours("a")


def test_two_files_in_one_folder_keep_their_own_linked_maps(folder):
    briefly(open_with_shots(folder), storage="png")
    bpy.ops.dppt.optimize()
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "darker.blend"))
    for shot in bpy.context.scene.dppt.shots:
        shot.exposure = "1"
    bpy.ops.dppt.optimize()
    assert colors(albedo()).mean() < 0.7 * np.mean(COLOR)
    assert 'scene.blend" links to' in dppt(
        "optimize", *inputs(folder), "--out", folder / "dppt", status=2
    )
    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"))
    assert_painted()


def test_renders_are_never_taken_for_photos_nor_written_over_them(folder):
    scene, shoot = open_with_shots(folder), folder / "shoot"
    shoot.mkdir()
    write_image(shoot / "L0_cross.png", np.full((32, 40, 3), 99, np.uint8))
    dppt("render", folder / "scene.blend", "--shots", shoot, "--out", shoot, "--stokes", "--spp=1")
    bpy.ops.dppt.load_shots(filepath=str(shoot))
    assert [row.photo.name for row in rows_of(scene)] == ["L0_cross.png"]
    shutil.copy(shoot / "L0_cross.png", shoot / "0cross.exr")
    assert "0cross.exr" in dppt("render", *inputs(folder), "--out", shoot, status=2)


@pytest.mark.parametrize("textured", [False, True])
def test_an_object_that_no_photo_shows_keeps_its_look(folder, textured):
    scene, paint = briefly(open_with_shots(folder), size=0), bpy.data.materials[NAME]
    image = new_image(np.tile(BLUE, (128, 128, 1)))
    own = node(paint, "TexImage", image=image).outputs[0] if textured else (*BLUE, 1)
    feed(principled(paint), {"Base Color": own})
    for obj, left in (
        (scene.objects["Plane"], 0),
        (add_mesh("plane", paint, location=(99, 0, 0)), 0.6),
    ):
        for corner in obj.data.uv_layers[0].uv:
            corner.vector.x = left + 0.05 + 0.3 * corner.vector.x
    bpy.ops.dppt.optimize()
    found = colors(albedo())
    side = len(found)
    assert (side == 128) == textured
    assert np.abs(found[:, round(0.65 * side) : round(0.93 * side)] - BLUE).max() < 0.01
    assert np.abs(found[:, round(0.05 * side) : round(0.35 * side)] - COLOR).max() < 0.05


@pytest.mark.parametrize("storage", ["packed", "exr", "png"])
def test_exports_have_the_recovered_colour(folder, storage):
    briefly(open_with_shots(folder), storage=storage)
    bpy.ops.dppt.optimize()
    roughness = read_image(folder / "dppt" / f"{STEM}_roughness.exr")[0].mean()
    bpy.data.materials[NAME].name = "Paint"
    bpy.ops.export_scene.gltf(filepath=str(folder / "a.glb"))
    bpy.ops.export_scene.fbx(
        filepath=str(folder / "a.fbx"), path_mode="COPY", embed_textures=True, object_types={"MESH"}
    )
    bpy.ops.wm.usd_export(filepath=str(folder / "a.usdz"))
    shutil.rmtree(folder / "dppt")
    importers = bpy.ops.import_scene.gltf, bpy.ops.import_scene.fbx, bpy.ops.wm.usd_import
    for importer, name in zip(importers, ("a.glb", "a.fbx", "a.usdz"), strict=True):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        importer(filepath=str(folder / name))
        found = read_material(bpy.data.materials["Paint"], Images([])).material
        assert found.albedo.pixels.mean(axis=(0, 1)) == pytest.approx(COLOR, abs=0.01), name
        assert found.roughness.pixels.mean() == pytest.approx(roughness, abs=0.01), name
        assert found.normal.pixels.mean(axis=(0, 1)) == pytest.approx((0.5, 0.5, 1), abs=0.01), name
