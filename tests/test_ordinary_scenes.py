"""Scenes as importers, the startup file and a survey's coordinates leave them."""

import json

import bpy
import numpy as np
import pytest
from commanding import NAME, STEM, assert_painted, dppt, open_with_shots
from studio import assign, exported, feed, link, new_image, node, patches, principled

from dppt.dppt_addon.blender.rig import read_rig
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.capture.rig import set_up
from dppt.dppt_addon.photos.files import read_image


def optimized(scene, folder, **more):
    assign(scene.dppt, size=8, quality="draft", **more)
    bpy.ops.dppt.optimize()
    assert_painted()
    roughness = read_image(folder / "dppt" / f"{STEM}_roughness.exr")[0]
    assert np.abs(roughness - 0.5).mean() < 0.02
    return json.loads((folder / "dppt" / "report.json").read_text())


def analyzers(scene):
    return np.array([s.camera.filter.angle for s in set_up(rows_of(scene), read_rig(bpy.context))])


def test_an_importers_placeholders_change_nothing_and_come_back_on_revert(folder):
    scene, paint = open_with_shots(folder), bpy.data.materials[NAME]
    photo = node(paint, "TexImage", image=new_image(patches())).outputs[0]
    left = {
        "Specular IOR Level": 0,
        "IOR": 1,
        "Metallic": 1,
        "Roughness": 1,
        "Emission Strength": 1,
    }
    shader = feed(principled(paint), left | {"Emission Color": photo, "Base Color": (0, 0, 0, 1)})
    for auto in (True, False):
        optimized(scene, folder, solve_auto=auto)
        (found,) = exported().scene.materials
        constants = found.specular, found.ior, found.metallic, found.emission
        assert [one.pixels.max() for one in constants] == [0.5, 1.5, 0, 0]
    bpy.ops.dppt.revert()
    assert {name: shader.inputs[name].default_value for name in left} == left
    assert shader.inputs["Emission Color"].links[0].from_socket == photo


def test_a_scan_far_from_the_origin(folder):
    scene = open_with_shots(folder)
    site = link("Site", None, (512_345.6, 5_412_345.6, 300), rotation_euler=(0, 0, 1))
    for obj in (obj for obj in scene.objects if obj != site):
        obj.parent = site
    assert optimized(scene, folder, solve_auto=False)["error"] < 0.005


def test_the_startup_files_cube_and_lamp_are_no_part_of_the_capture(folder):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.data.objects.remove(bpy.data.objects["Camera"])
    with bpy.data.libraries.load(str(folder / "scene.blend")) as (source, target):
        target.objects = source.objects
    scene = bpy.context.scene
    for obj in target.objects:
        scene.collection.objects.link(obj)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "startup.blend"))
    bpy.ops.dppt.load_shots(filepath=str(folder / "shots.csv"))
    actual = analyzers(scene)
    for shot in scene.dppt.shots:
        shot.analyzer = {"cross": "parallel", "parallel": "cross"}[shot.analyzer]
    assign(scene.dppt, size=8, quality="draft")
    bpy.ops.wm.save_mainfile()
    report = optimized(scene, folder)
    assert "The job is solved" in dppt(
        "optimize", bpy.data.filepath, "--out", folder / "dppt", "--resume"
    )
    assert (list(report["materials"]), report["switched_off"]) == ([NAME], ["Light"])
    assert "Cross and parallel were swapped." in report["findings"]
    assert scene.objects["Light"].hide_render
    assert np.sin(analyzers(scene) - actual) == pytest.approx(0, abs=0.01)
    bpy.ops.dppt.revert()
    assert not scene.objects["Light"].hide_render

    for index in range(4):
        bpy.data.objects.remove(scene.objects[f"L{index}"])
    for shot in scene.dppt.shots:
        assign(shot, light="", light_polarizer="", analyzer="0")
    with pytest.raises(RuntimeError, match="only light is the startup file's"):
        bpy.ops.dppt.optimize()


def test_polarizers_that_the_scene_lacks_are_found_and_written_back(folder):
    scene = open_with_shots(folder)
    for shot, angle in zip(scene.dppt.shots, np.degrees(analyzers(scene)), strict=True):
        assign(shot, light_polarizer="", analyzer=str(angle))
    assert len(optimized(scene, folder)["polarized"]) == 4
    assert (scene.objects["L2"].dppt.filter, scene.objects["L2"].dppt.angle) == ("LINEAR", 0)


def test_names_that_are_no_unicode_go_through(folder):
    (shoot := folder / "\udce9t\udce9").mkdir()
    for photo in (folder / "photos").glob("*.exr"):
        photo.rename(shoot / f"L{photo.name[0]}_T\udceate_{photo.name[1:]}")
    dppt(
        "optimize",
        folder / "scene.blend",
        "--shots",
        shoot,
        "--out",
        folder / "out",
        "--size=8",
        "--solve=albedo",
        "--quality=draft",
    )
    bpy.ops.wm.open_mainfile(filepath=str(folder / "out" / "result.blend"))
    assert_painted()
    assert all(row.photo.is_file() for row in rows_of(bpy.context.scene))
