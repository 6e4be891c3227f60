"""The commands and operators, as users run them."""

import json
import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest
from commanding import COLOR, QUICK, STEM, assert_painted, dppt, inputs, open_with_shots
from studio import (
    add_camera,
    add_light,
    add_mesh,
    assign,
    exported,
    feed,
    new_image,
    new_material,
    new_world,
    node,
    patches,
)

from dppt.dppt_addon.blender.pipeline import make_job
from dppt.dppt_addon.blender.properties import settings_of
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.jobs.console import follow
from dppt.dppt_addon.jobs.run import Order, Run
from dppt.dppt_addon.photos.files import read_image


def test_optimize_writes_maps_reports_and_a_new_scene(folder):
    before, out = (folder / "scene.blend").read_bytes(), folder / "out"
    dppt("optimize", *inputs(folder), "--out", out, *QUICK)
    assert (folder / "scene.blend").read_bytes() == before
    for name in ("albedo", "roughness", "normal", "confidence"):
        assert read_image(out / f"{STEM}_{name}.exr")[0].shape[:2] == (8, 8)
    report = json.loads((out / "report.json").read_text())
    assert report.keys() >= {"device", "seconds", "warnings", "filters"}
    page = (out / "report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert page.count("<img") == 6 + 3 * 8
    bpy.ops.wm.open_mainfile(filepath=str(out / "result.blend"))
    assert_painted()
    assert "replace the input" in dppt("optimize", out / "result.blend", "--out", out, status=2)


def test_the_calibration_is_reported_written_back_and_can_be_reverted(folder):
    scene = open_with_shots(folder)
    shared = scene.objects["L0"].data
    for index in range(4):
        scene.objects[f"L{index}"].data = assign(shared, energy=150)
    scene.dppt.shots[2].exposure = "0.5"
    assign(scene.dppt, size=8, out=str(folder / "out"))
    bpy.ops.dppt.optimize()
    report = json.loads((folder / "out" / "report.json").read_text())
    assert any("times as strong" in finding for finding in report["findings"])
    assert "times as strong" in (folder / "out" / "report.html").read_text()
    assert_painted()

    def state():
        powers = [scene.objects[row.light].data.energy for row in rows_of(scene)]
        return np.multiply(powers, [2 ** float(row.exposure or 0) for row in rows_of(scene)])

    assert state() == pytest.approx(300, rel=0.02)
    bpy.ops.dppt.compare(after=False)
    assert state()[:3] == pytest.approx([150, 150, 150 * 2**0.5])
    bpy.ops.dppt.compare(after=True)
    scene.objects["L3"].data.energy = 7
    bpy.ops.dppt.revert()
    assert state() == pytest.approx([150, 150, 150 * 2**0.5, 150, 150, 150, 7, 7])


def test_a_folder_of_alternating_photos_and_a_grey_card(folder):
    scene, shoot = open_with_shots(folder), folder / "shoot"
    for name in ("L0", "L1", "L2"):
        bpy.data.objects.remove(scene.objects[name])
    scene.objects["L3"].data.energy = 100
    bpy.ops.dppt.add_patch()
    bpy.ops.wm.save_mainfile()
    shoot.mkdir()
    for number, word in ((9, "parallel"), (10, "cross")):
        shutil.copy(folder / "photos" / f"3{word}.exr", shoot / f"IMG_{number}.EXR")
    common = ("optimize", folder / "scene.blend", "--shots", shoot, "--out", folder / "out")
    common += ("--size", "8", "--quality", "draft")
    assert 'Did you mean "Grey Card"' in dppt(*common, "--patch", "GreyCard=0.2", status=2)
    said = dppt(*common, "--patch", "Grey Card=0.7,0.3,0.1")
    assert "Matched 2 of 2 photos: 1 light, 1 parallel, 1 cross." in said
    assert "taken to be at 0°" in said
    bpy.ops.wm.open_mainfile(filepath=str(folder / "out" / "result.blend"))
    assert bpy.data.objects["L3"].data.energy == pytest.approx(300, rel=0.03)


def test_derivatives_by_a_map_and_by_filters(folder):
    common, photo = (*inputs(folder), "--out", folder / "out"), folder / "photos" / "0cross.exr"
    dppt("derivative", *common, "--by", "albedo")
    rate = read_image(folder / "out" / "0cross_derivative.exr")[0]
    assert rate.mean(axis=(0, 1)) * COLOR == pytest.approx(
        read_image(photo)[0].mean(axis=(0, 1)), rel=0.05
    )
    assert 'Did you mean "L0"' in dppt("derivative", *common, "--by", "l0", status=2)

    # The photos were taken at 90° and 0°, so the error falls as either filter is turned back.
    text = (
        (folder / "shots.csv").read_text().replace(",cross,", ",100,").replace(",parallel,", ",10,")
    )
    (folder / "shots.csv").write_text(text)
    dppt("gradient", *common, "--solve", "polarizer")
    gradients, expected = json.loads((folder / "out" / "filters_gradient.json").read_text()), {}
    for name in ("L3", "Camera"):
        dppt("derivative", *common, "--by", name)
        dppt("render", *common, "--spp", 64)
        expected[name] = sum(
            (
                read_image(folder / "out" / f"{path.stem}_derivative.exr")[0]
                * (read_image(folder / "out" / path.name)[0] - read_image(path)[0])
            ).sum()
            for path in (folder / "photos").glob("*.exr")
        )
    assert {name: gradients[name] for name in expected} == pytest.approx(expected, rel=0.03)


def test_remove_glare_needs_no_photos(scene, tmp_path):
    """A wet floor at Brewster's angle, from a camera that is rolled by 20°."""
    add_mesh(
        "plane",
        new_material("Wet", {"Base Color": (0.02, 0.02, 0.02, 1), "Roughness": 0.1}),
        size=20,
    )
    new_world()
    assign(
        add_camera((0, -3, 2), lens=200),
        rotation_mode="ZXY",
        rotation_euler=(0.98, 0, np.radians(20)),
    )
    assign(scene.render, use_border=True, border_min_x=0.4, border_max_x=0.6)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.dppt.remove_glare()
    assert (scene.camera.dppt.filter, np.degrees(scene.camera.dppt.angle)) == (
        "LINEAR",
        pytest.approx(70, abs=0.5),
    )
    dppt("glare", tmp_path / "a.blend", "--out", tmp_path, "--region", 0.45, 0.45, 0.55, 0.55)
    assert json.loads((tmp_path / "glare.json").read_text())["filters"] == pytest.approx(
        {"Camera": 70}, abs=0.5
    )
    assert "outside the frame" in dppt(
        "glare", tmp_path / "a.blend", "--out", tmp_path, "--region", 0, 0, 2, 1, status=2
    )


def take_photos(scene, folder, *analyzers):
    for analyzer in analyzers:
        assign(scene.dppt.shots.add(), photo=str(folder / f"{analyzer}.exr"), analyzer=analyzer)
    assign(scene.render, resolution_x=48, resolution_y=48)
    job = make_job(bpy.context, rows_of(scene), settings_of(scene), needs_photos=False)
    follow(Run(Order("render", str(folder)), job))
    assign(
        scene.dppt, solve_albedo=False, solve_roughness=False, solve_normal=False, solve_auto=False
    )
    assign(scene.dppt, out=str(folder / "out"))


def test_a_shape_goes_into_a_shape_key(scene, tmp_path):
    ball = add_mesh("ico_sphere", new_material(), subdivisions=3, rotation=(1, 0, 0))
    ball.data.shade_smooth()
    add_camera((0, -6, 0.3))
    add_light()
    new_world((0.05, 0.05, 0.05, 1))
    ball.scale = (1.2, 0.8, 1)
    take_photos(scene, tmp_path, "0", "90")
    ball.scale, before = (0.9, 0.9, 0.9), [vertex.co.copy() for vertex in ball.data.vertices]
    assign(scene.dppt, solve_shape=True, quality="draft", depth=2)
    ball.modifiers.new("Smooth", "SUBSURF")
    with pytest.raises(RuntimeError, match="has modifiers"):
        bpy.ops.dppt.optimize()
    ball.modifiers.clear()
    bpy.ops.dppt.optimize()
    assert [vertex.co for vertex in ball.data.vertices] == before
    (mesh,) = exported().scene.meshes
    assert np.abs(mesh.vertices[:, 0]).max() == pytest.approx(1.2, abs=0.04)
    bpy.ops.dppt.revert()
    assert ball.data.shape_keys is None


def test_the_worlds_image_is_recovered_from_a_shiny_ball(scene, tmp_path):
    add_mesh("uv_sphere", new_material("Steel", {"Metallic": 1, "Roughness": 0.25}))
    add_camera((0, -3.5, 0.3))
    world, truth = new_world(), np.kron(patches(4)[:2], np.ones((16, 16, 1)))
    sky = node(world, "TexEnvironment", image=new_image(truth))
    feed(world.node_tree.nodes["Background"], {"Color": sky.outputs[0]})
    take_photos(scene, tmp_path, "0")
    world.node_tree.nodes.remove(sky)
    scene.dppt.solve_light = True
    bpy.ops.dppt.optimize()
    found = exported().scene.world.radiance
    assert np.median(np.abs(found - truth)) < 0.2 * np.median(
        np.abs(truth - truth.mean(axis=(0, 1)))
    )
    bpy.ops.dppt.revert()
    assert scene.world == world


def test_the_operators_work_on_shots_that_are_saved_in_the_file(folder):
    assign(open_with_shots(folder).dppt, size=8, seconds=10)
    bpy.ops.wm.save_mainfile()
    moved = shutil.move(folder, folder.with_name("moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "scene.blend"))
    assert bpy.ops.dppt.optimize() == {"FINISHED"}
    assert_painted()
    assert (moved / "dppt" / "report.html").is_file()


def test_render_writes_stokes_images_but_never_over_a_photo(folder):
    dppt(
        "render",
        *inputs(folder),
        "--out",
        folder / "out",
        "--stokes",
        "--spp",
        "40",
        "--depth",
        "2",
    )
    crossed, parallel, total = (
        read_image(folder / "out" / f"3{name}.exr")[0] for name in ("cross", "parallel", "cross_s0")
    )
    assert crossed + parallel == pytest.approx(total, rel=0.02)
    assert (folder / "out" / "3cross_angle.png").is_file()
    assert "replace the photo" in dppt(
        "render", *inputs(folder), "--out", folder / "photos", status=2
    )


def test_gradient_points_away_from_the_true_colour(folder):
    dppt("gradient", *inputs(folder), "--out", folder / "out", "--size", "4", "--spp", "8")
    gradient = read_image(folder / "out" / f"{STEM}_albedo_gradient.exr")[0]
    assert (np.sign(gradient) == [-1, 1, 1]).all()


def test_opening_a_scene_runs_none_of_its_scripts(folder):
    scene, code = open_with_shots(folder), f"open({str(folder / 'ran')!r}, 'w').close()"
    assign(bpy.data.texts.new("startup.py"), use_module=True).write(code)
    scene.camera.driver_add("location", 0).driver.expression = f"{code} or 0"
    bpy.ops.wm.save_mainfile()
    (folder / "ran").unlink(missing_ok=True)
    assert "were not run" in dppt("export", *inputs(folder), "--out", folder / "out")
    assert not (folder / "ran").exists()


def test_blenders_process_never_imports_mitsuba(folder):
    script = (
        "import sys; from dppt.dppt_addon.cli import main; status = main(sys.argv[1:]);"
        "assert not {'mitsuba', 'drjit'} & set(sys.modules); sys.exit(status)"
    )
    arguments = ["optimize", *inputs(folder), "--out", folder / "out", "--seconds", "1"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
