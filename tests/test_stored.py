"""What users stored with each format must open whole. These files are never written again."""

import json
import shutil
from pathlib import Path

import bpy
import pytest
from commanding import COLOR, dppt

from dppt.dppt_addon.blender.properties import FORMAT, filter_of, settings_of
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.capture.shot_list import Row
from dppt.dppt_addon.jobs import folder as job_folders
from dppt.dppt_addon.model.scene import Filter
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.photos.files import read_image

STORED = Path(__file__).with_name("stored")
SETTINGS = Settings(
    materials=("Paint",),
    solve=("albedo", "roughness", "auto", "exposure"),
    quality="final",
    size=8,
    device="cpu",
    storage="png",
    curve="linear",
    mosaic="turned-right",
    seed=7,
    depth=4,
    replay="exact",
    interval=2,
    epsilon=0.0010000000474974513,
)


def test_each_format_has_its_stored_file():
    assert (STORED / f"scene-{FORMAT}.blend").is_file()
    assert (STORED / f"job-{job_folders.FORMAT}.zip").is_file()


def test_a_scene_of_format_1(addon):
    bpy.ops.wm.open_mainfile(filepath=str(STORED / "scene-1.blend"))
    scene, photos = bpy.context.scene, STORED / "photos"
    assert (scene.dppt.format, scene.dppt.out, settings_of(scene)) == (1, "//maps", SETTINGS)
    assert [filter_of(scene.objects[name]) for name in ("Camera", "L0", "Plate")] == [
        Filter("LINEAR", 0.5, 0.75, 1 / 500, pytest.approx(Filter.retardance)),
        Filter("LINEAR", 0.25, retardance=pytest.approx(Filter.retardance)),
        Filter("RETARDER", retardance=3),
    ]
    assert scene.camera.data.dppt.radial[0] == 0.125
    assert rows_of(scene)[3:] == [
        Row("Shot 4", photos / "1parallel.exr", "Camera", "parallel", "L1", exposure="0.5"),
        Row(
            "Shot 5", photos / "spare.exr", "", "", "L0", "45", photos / "mask.png", "", "3", False
        ),
    ]


def test_a_half_solved_job_of_format_1_goes_on_and_is_written_back(tmp_path):
    shutil.unpack_archive(STORED / "job-1.zip", tmp_path)
    assert job_folders.load_job(tmp_path / "job").settings == SETTINGS
    assert "Resuming" in dppt("optimize", STORED / "scene-1.blend", "--out", tmp_path, "--resume")
    albedo = read_image(tmp_path / "Paint_albedo.exr")[0]
    assert albedo.mean(axis=(0, 1), dtype=float) == pytest.approx(COLOR, abs=0.01)


def test_newer_formats_are_refused_and_kept(scene, tmp_path):
    scene.dppt.format = FORMAT + 1
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "newer.blend"))
    assert "newer DPPT" in dppt("render", tmp_path / "newer.blend", "--out", tmp_path, status=2)
    shutil.unpack_archive(STORED / "job-1.zip", tmp_path)
    path = tmp_path / "job" / "job.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": job_folders.FORMAT + 1}))
    assert "newer DPPT" in dppt("solve", tmp_path, status=2)
    assert (tmp_path / "job" / "progress" / "refinement.npz").is_file()
