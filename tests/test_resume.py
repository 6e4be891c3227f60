"""Going on with a run that was cut short, from the command line and the panel."""

import json
import random
import shutil
import time
from pathlib import Path

import bpy
import numpy as np
import pytest
from commanding import NAME, QUICK, assert_painted, dppt, inputs, open_with_shots, started
from studio import (
    add_camera,
    add_mesh,
    assign,
    feed,
    new_world,
    principled,
)

from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.photos.files import read_image, write_image
from dppt.operators.optimize import can_resume


def test_a_job_is_solved_elsewhere_without_blender_and_then_written_back(folder, tmp_path):
    dppt("export", *inputs(folder), "--out", folder / "out", *QUICK)
    moved = shutil.move(folder / "out", tmp_path / "node")
    shutil.rmtree(folder / "photos")
    (tmp_path / "bpy.py").write_text("raise ImportError('There is no Blender here.')")
    dppt("solve", moved, PYTHONPATH=str(tmp_path))
    resume = ("optimize", folder / "scene.blend", "--out", moved, "--resume")
    assert '"size" was 8, and is now 16' in dppt(*resume, "--size", "16", status=2)
    assert "Refining" not in dppt(*resume)
    bpy.ops.wm.open_mainfile(filepath=str(moved / "result.blend"))
    assert_painted()


def test_resume_solves_a_job_that_was_only_exported(folder):
    common = (*inputs(folder), "--out", folder / "out", "--solve", "albedo", *QUICK)
    dppt("export", *common)
    dppt("optimize", *common, "--resume")
    bpy.ops.wm.open_mainfile(filepath=str(folder / "out" / "result.blend"))
    assert_painted()


def test_twenty_kills_at_random_moments_all_resume(folder):
    out, moments = folder / "out", random.Random(1)
    command = "optimize", *inputs(folder), "--out", out, "--size=96", "--quality=final", "--resume"
    with started(*command, until="Refining") as process:
        process.kill()
    began = time.time()
    with started(*command, until="Resuming") as process:
        process.kill()
    longest, resumed = 4 * (time.time() - began), 0
    for _ in range(18):
        with started(*command) as process:
            time.sleep(moments.uniform(0, longest))
            process.send_signal(number := moments.choice([9, 9, 15, 2]))
            said = process.stdout.read()
        assert process.returncode in (0, -number, 128 + number), said
        resumed += "Resuming" in said
    dppt(*command)
    assert resumed > 9
    assert json.loads((out / "report.json").read_text())["error"] < 0.003
    assert not (out / "job" / "progress").exists()
    bpy.ops.wm.open_mainfile(filepath=str(out / "result.blend"))
    assert_painted()


@pytest.fixture(scope="module")
def cut_short(original, tmp_path_factory):
    folder = shutil.copytree(original, tmp_path_factory.mktemp("cut") / "short")
    assign(open_with_shots(folder).dppt, size=64, solve_auto=False)
    bpy.ops.wm.save_mainfile()
    with started(
        "optimize", folder / "scene.blend", "--out", folder / "dppt", until="error"
    ) as one:
        one.kill()
    return folder


@pytest.fixture
def moved(cut_short, tmp_path):
    """Its scene, open."""
    bpy.ops.wm.open_mainfile(
        filepath=str(shutil.copytree(cut_short, tmp_path / "a") / "scene.blend")
    )
    return bpy.context.scene


def retouch(scene):
    path = rows_of(scene)[2].photo
    write_image(path, read_image(path)[0] * np.float32(1.1))


CHANGES = {
    'mesh "Plane" has changed': lambda scene: assign(scene.objects["Plane"], scale=(1, 1.01, 1)),
    'mesh "Cube" is new': lambda scene: add_mesh("cube"),
    "Paint.* has changed": lambda scene: feed(principled(bpy.data.materials[NAME]), {"IOR": 1.6}),
    'camera "Camera"': lambda scene: assign(scene.camera.data, lens=51),
    'lights of "1cross.exr"': lambda scene: assign(scene.objects["L1"].data, energy=310),
    "world has changed": lambda scene: new_world(),
    "now 7": lambda scene: assign(scene.dppt.shots[0], use=False),
    'shot "0cross.exr"': lambda scene: assign(scene.dppt.shots[0], exposure="1"),
    '1cross.exr" has changed': retouch,
    '"depth" was 16, and is now 4': lambda scene: assign(scene.dppt, depth=4),
}


@pytest.mark.parametrize("reason", CHANGES)
def test_resuming_is_refused_with_the_reason(moved, reason):
    CHANGES[reason](moved)
    with pytest.raises(RuntimeError, match=reason):
        bpy.ops.dppt.optimize(resume=True)
    assert can_resume(moved)


def test_the_button_resumes_whatever_else_the_artist_has_done(moved, capsys):
    add_camera(name="For renders")
    for shot in moved.dppt.shots:
        shot.camera = "Camera"
    moved.dppt.seconds, moved.render.resolution_x = 60, 999
    bpy.ops.dppt.optimize(resume=True)
    assert "Resuming" in capsys.readouterr().out
    assert_painted()
    assert not can_resume(moved)


def test_solve_refuses_to_resume_with_other_settings(moved):
    out = Path(bpy.data.filepath).parent / "dppt"
    assert '"seed" was 0' in dppt("solve", out, "--resume", "--seed", 1, status=2)
