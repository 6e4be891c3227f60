"""The commands and operators, as users run them."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import bpy
import numpy as np
import pytest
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
    principled,
)

from dppt.dppt_addon.blender.pipeline import make_job
from dppt.dppt_addon.blender.properties import settings_of
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.jobs.console import follow
from dppt.dppt_addon.jobs.run import Cancelled, Order, Run
from dppt.dppt_addon.model.errors import WorkerError
from dppt.dppt_addon.photos.files import read_image

ROOT = Path(__file__).parents[1]
NAME, STEM, COLOR = '../<b>"Paint"', "_.__b__Paint_", (0.7, 0.3, 0.1)
QUICK = ("--size", "8", "--seconds", "10")


def dppt(*arguments, status=0, **environment):
    command = [sys.executable, "-m", "dppt", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def original(addon, tmp_path_factory):
    """A folder with scene.blend, shots.csv, and photos of the scene in another colour."""
    folder = tmp_path_factory.mktemp("capture")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    assign(bpy.context.scene.render, resolution_x=40, resolution_y=32)
    paint = add_mesh("plane", new_material(NAME, {"Base Color": (*COLOR, 1)})).active_material
    add_camera((0, -1, 4))
    lines = ["photo,analyzer,light,light_polarizer"]
    for index, place in enumerate([(2, 0, 3), (-1, 2, 3), (-1, -2, 3), (0, 1, 4)]):
        add_light(location=place, name=f"L{index}")
        lines += [f"photos/{index}{word}.exr,{word},L{index},0" for word in ("cross", "parallel")]
    (folder / "shots.csv").write_text("\n".join(lines))
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))
    dppt("render", *inputs(folder), "--out", folder / "photos")
    principled(paint).inputs["Base Color"].default_value = (0.5, 0.5, 0.5, 1)
    bpy.ops.wm.save_mainfile()
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a capture")


def inputs(folder):
    return folder / "scene.blend", "--shots", folder / "shots.csv"


def open_with_shots(folder):
    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"))
    bpy.ops.dppt.load_shots(filepath=str(folder / "shots.csv"))
    return bpy.context.scene


def assert_painted():
    image = principled(bpy.data.materials[NAME]).inputs["Base Color"].links[0].from_node.image
    assert np.reshape(image.pixels, (-1, 4))[:, :3].mean(axis=0) == pytest.approx(COLOR, abs=0.01)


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
    common = ("optimize", folder / "scene.blend", "--shots", shoot, "--out", folder / "out", *QUICK)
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
            for path in (folder / "photos").iterdir()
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


def test_a_job_is_solved_elsewhere_without_blender_and_then_written_back(folder, tmp_path):
    dppt("export", *inputs(folder), "--out", folder / "out", *QUICK)
    moved = shutil.move(folder / "out", tmp_path / "node")
    shutil.rmtree(folder / "photos")
    (tmp_path / "bpy.py").write_text("raise ImportError('There is no Blender here.')")
    dppt("solve", moved, PYTHONPATH=str(tmp_path))
    resume = ("optimize", folder / "scene.blend", "--out", moved, "--resume")
    assert "differs in its size" in dppt(*resume, "--size", "16", status=2)
    assert "Refining" not in dppt(*resume)
    bpy.ops.wm.open_mainfile(filepath=str(moved / "result.blend"))
    assert_painted()


def test_resume_solves_a_job_that_was_only_exported(folder):
    common = (*inputs(folder), "--out", folder / "out", "--solve", "albedo", *QUICK)
    dppt("export", *common)
    dppt("optimize", *common, "--resume")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "out" / "result.blend"))
    assert_painted()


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


def without_uvs(folder):
    open_with_shots(folder)
    layers = bpy.data.objects["Plane"].data.uv_layers
    layers.remove(layers[0])
    bpy.ops.wm.save_mainfile()


BAD_INPUT = {
    '0cross.exr" is missing': lambda folder: (folder / "photos" / "0cross.exr").unlink(),
    "not an image": lambda folder: (folder / "photos" / "0cross.exr").write_text("text"),
    'Did you mean "Camera"': lambda folder: (folder / "shots.csv").write_text(
        "photo,camera\na,Camara"
    ),
    '"Plane" has no UV map': without_uvs,
    "cannot open": lambda folder: (folder / "scene.blend").write_text("text"),
    "Cannot write": lambda folder: (folder / "out").write_text("a file"),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_named_with_status_2(folder, message):
    BAD_INPUT[message](folder)
    assert message in dppt("optimize", *inputs(folder), "--out", folder / "out", status=2)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--solve=albedo,gloss", '"gloss"'),
        ("--size=-1", "from 0 to"),
        ("--material=Oil", 'the material "Oil"'),
    ],
)
def test_bad_options_are_named_with_status_2(folder, option, message):
    assert message in dppt("optimize", *inputs(folder), "--out", folder / "out", option, status=2)


def test_an_unusable_llvm_is_named_with_status_2(folder):
    assert "will be used" in dppt("doctor")
    old = [*Path("/usr/lib").glob("*/libLLVM-1[456].so.1")][:1]
    for library in [folder / "no-such-llvm.so", *old]:
        arguments = ("optimize", *inputs(folder), "--out", folder / "out", "--device", "cpu")
        assert "DRJIT_LIBLLVM_PATH" in dppt(*arguments, status=2, DRJIT_LIBLLVM_PATH=str(library))


def test_asking_for_a_gpu_never_falls_back(folder):
    arguments = ("render", *inputs(folder), "--out", folder / "out", "--device", "gpu")
    assert "cuda:" in dppt(*arguments, status=2, CUDA_VISIBLE_DEVICES="")


def started(folder):
    scene = open_with_shots(folder)
    job = make_job(bpy.context, rows_of(scene), settings_of(scene, size=512))
    run = Run(Order("solve", str(folder), str(folder / "job"), time.time()), job)
    run.start()
    while run.is_alive() and run.progress.stage != "Refining":
        time.sleep(0.02)
    return run


def test_a_worker_that_aborts_leaves_blender_running(folder):
    run = started(folder)
    assert run.progress.seconds_left > 0
    run._process.send_signal(signal.SIGABRT)
    with pytest.raises(WorkerError, match="killed by signal 6"):
        run.outcome()
    assert not principled(bpy.data.materials[NAME]).inputs["Base Color"].is_linked


def test_cancelling_ends_the_worker(folder):
    run = started(folder)
    run.cancel()
    with pytest.raises(Cancelled):
        run.outcome()
    assert run._process.poll() is not None
    assert not (folder / "report.json").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_exits_with_128_plus_the_signal(folder, number):
    arguments = ["optimize", *inputs(folder), "--out", folder / "out", "--size", "512"]
    with subprocess.Popen(
        [sys.executable, "-m", "dppt", *arguments], stdout=subprocess.PIPE
    ) as process:
        next(line for line in process.stdout if line.startswith(b"Device"))
        process.send_signal(number)
        assert process.wait(30) == 128 + number


def test_blenders_process_never_imports_mitsuba(folder):
    script = (
        "import sys; from dppt.dppt_addon.cli import main; status = main(sys.argv[1:]);"
        "assert not {'mitsuba', 'drjit'} & set(sys.modules); sys.exit(status)"
    )
    arguments = ["optimize", *inputs(folder), "--out", folder / "out", "--seconds", "1"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)


def test_only_blenders_side_imports_bpy():
    for part in (
        "model",
        "photos",
        "optics",
        "tracing",
        "fitting",
        "calibration",
        "detail",
        "shape",
        "jobs",
    ):
        for path in (ROOT / "dppt_addon" / part).glob("*.py"):
            for line in ast.walk(ast.parse(path.read_text())):
                if isinstance(line, ast.Import | ast.ImportFrom):
                    names = [getattr(line, "module", None) or "", *(a.name for a in line.names)]
                    assert not {"bpy", "blender"} & {n.split(".")[0] for n in names}, path


def test_the_wheel_lists_every_package_and_shares_the_extensions_version():
    project, manifest = (
        tomllib.loads((ROOT / name).read_text())
        for name in ("pyproject.toml", "blender_manifest.toml")
    )
    folders = [
        p.parent for top in ("dppt_addon", "operators", "ui") for p in (ROOT / top).rglob("*.py")
    ]
    packages = {".".join(("dppt", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert set(project["tool"]["setuptools"]["packages"]) == {"dppt", *packages}
    assert project["project"]["version"] == manifest["version"]
