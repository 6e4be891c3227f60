"""A small capture on disk, and running commands on it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import pytest
from studio import (
    add_camera,
    add_light,
    add_mesh,
    assign,
    new_material,
    principled,
)

from dppt.dppt_addon.blender.images import Images

NAME, STEM, COLOR = '../<b>"Paint"', "_.__b__Paint_", (0.7, 0.3, 0.1)
QUICK = ("--size", "8", "--seconds", "10")


def dppt(*arguments, status=0, before=None, **environment):
    command = [sys.executable, "-m", "dppt", *map(str, arguments)]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        preexec_fn=before,
        timeout=200,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="session")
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


def colors(image):
    return Images([]).pixels(image)[..., :3]


def assert_painted():
    image = principled(bpy.data.materials[NAME]).inputs["Base Color"].links[0].from_node.image
    assert colors(image).mean(axis=(0, 1)) == pytest.approx(COLOR, abs=0.01)


def started(*arguments, until=""):
    """A command that has printed that word."""
    command = [sys.executable, "-m", "dppt", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if until:
        next(line for line in process.stdout if until in line)
    return process


def workers_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def result_files(out):
    return {p.name: p.read_bytes() for p in out.iterdir() if p.is_file() and p.name[0] != "."}
