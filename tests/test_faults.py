"""What goes wrong around a run: each gives one message, and nothing is lost."""

import errno
import os
import resource
import signal
import time
from pathlib import Path

import bpy
import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
from captures import TILE, assert_recovered, capture, from_grey, solved, under_lamps
from commanding import (
    COLOR,
    NAME,
    QUICK,
    STEM,
    assert_painted,
    dppt,
    inputs,
    open_with_shots,
    result_files,
    started,
    workers_of,
)
from studio import (
    new_image,
    patches,
    principled,
)

from dppt.dppt_addon.blender.pipeline import make_job
from dppt.dppt_addon.blender.properties import settings_of
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.common.errors import InputError, explained
from dppt.dppt_addon.common.ledger import delivering
from dppt.dppt_addon.inverse import objective
from dppt.dppt_addon.jobs import devices
from dppt.dppt_addon.jobs.claim import claimed
from dppt.dppt_addon.jobs.run import Cancelled, Order
from dppt.dppt_addon.jobs.solving import Solve
from dppt.dppt_addon.photos.files import read_image, write_image

LONG = ("--size", "256", "--quality", "final", "--solve", "albedo,roughness,normal")
EARLIER = dict.fromkeys((f"{STEM}_albedo.exr", "report.json", "result.blend"), b"earlier")


@pytest.fixture
def out(folder):
    with delivering(folder / "out", []) as staged:
        for name, content in EARLIER.items():
            (staged / name).write_bytes(content)
    return folder / "out"


def message_of(said):
    (line,) = (line for line in said.splitlines() if line.startswith("dppt:"))
    assert said.rstrip().endswith(line)
    return line


def has_ended(pid):
    for _ in range(100):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def wait_for_maps(out):
    best = out / "job" / "progress" / f"{STEM}_albedo.exr"
    for _ in range(1200):
        if best.exists():
            return best
        time.sleep(0.05)
    raise TimeoutError


def test_an_unusable_llvm_is_named_with_status_2(folder):
    assert "will be used" in dppt("doctor")
    old = [*Path("/usr/lib").glob("*/libLLVM-1[456].so.1")][:1]
    for library in [folder / "no-such-llvm.so", *old]:
        arguments = ("optimize", *inputs(folder), "--out", folder / "out", "--device", "cpu")
        assert "DRJIT_LIBLLVM_PATH" in dppt(*arguments, status=2, DRJIT_LIBLLVM_PATH=str(library))


def test_asking_for_a_gpu_never_falls_back(folder):
    arguments = ("render", *inputs(folder), "--out", folder / "out", "--device", "gpu")
    assert "cuda:" in dppt(*arguments, status=2, CUDA_VISIBLE_DEVICES="")


def test_a_gpu_without_optix_is_named_and_passed_over(monkeypatch):
    def set_variant(variant, own=mi.set_variant):
        if variant.startswith("cuda"):
            raise ImportError("Could not initialize OptiX!")
        own(variant)

    if not mi.variant().startswith("llvm"):
        pytest.skip("The other tests need the GPU to stay active.")
    monkeypatch.setattr(mi, "set_variant", set_variant)
    monkeypatch.setattr(dr, "has_backend", lambda backend: backend != dr.JitBackend.Metal)
    warnings = []
    assert devices.activate("auto", warnings.append) == "cpu"
    assert "driver, with OptiX" in warnings[0]
    with pytest.raises(InputError, match="driver, with OptiX"):
        devices.activate("gpu")


@pytest.mark.parametrize("library", ["mitsuba", "OpenImageIO"])
def test_a_broken_wheel_is_named(folder, out, tmp_path, library):
    (tmp_path / f"{library}.py").write_text(f"raise ImportError('{library}.so: file too short')")
    said = dppt("optimize", *inputs(folder), "--out", out, status=1, PYTHONPATH=str(tmp_path))
    assert f"({library}.so: file too short). Install DPPT again" in message_of(said)
    assert result_files(out) == EARLIER


@pytest.mark.parametrize(("number", "words"), [(9, "lack of memory"), (6, "signal 6")])
def test_a_worker_that_dies_leaves_its_best_maps_and_the_earlier_result(folder, out, number, words):
    with started("optimize", *inputs(folder), "--out", out, *LONG, until="Refining") as process:
        best = wait_for_maps(out)
        os.kill(*workers_of(process), number)
        message = message_of(process.stdout.read())
    assert process.returncode == 1
    assert words in message
    assert str(best.parent) in message
    assert read_image(best)[0].mean(axis=(0, 1), dtype=float) == pytest.approx(COLOR, abs=0.03)
    assert result_files(out) == EARLIER


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_command_that_is_ended_takes_its_worker_along_and_frees_the_folder(folder, out, number):
    with started("optimize", *inputs(folder), "--out", out, *LONG, until="Device") as process:
        (worker,) = workers_of(process)
        os.kill(worker, signal.SIGSTOP)  # As deaf as in a long call to a library.
        with pytest.raises(InputError, match="Another run is writing"), claimed(out):
            pass
        process.send_signal(number)
        assert process.wait(30) == (-9 if number == signal.SIGKILL else 128 + number)
    assert has_ended(worker)
    with claimed(out):
        assert result_files(out) == EARLIER


def test_a_second_run_is_kept_out_of_the_folder(folder, out):
    with claimed(out):
        assert "Another run" in dppt("optimize", *inputs(folder), "--out", out, status=2)
    assert not (out / "job").exists()


def test_cancelling_ends_the_worker_and_leaves_the_scene(folder, out):
    scene = open_with_shots(folder)
    job = make_job(bpy.context, rows_of(scene), settings_of(scene, size=256))
    (run := Solve(Order("solve", str(out), began=time.time()), job)).start()
    while run.is_alive() and not run.device:
        time.sleep(0.02)
    run.cancel()
    with pytest.raises(Cancelled):
        run.outcome()
    assert run._process.poll() is not None
    assert not principled(bpy.data.materials[NAME]).inputs["Base Color"].is_linked
    assert result_files(out) == EARLIER


def test_a_result_that_cannot_be_written_whole_replaces_nothing(folder, out):
    def small_files():  # Enough for the maps, but not for the report.
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))

    dppt("export", *inputs(folder), "--out", out, *QUICK, "--solve", "albedo")
    said = dppt("solve", out, status=1, before=small_files)
    assert "free space" in message_of(said)
    assert "can be resumed" in message_of(said)
    assert result_files(out) == EARLIER
    assert "Resuming" in dppt("solve", out, "--resume")
    assert result_files(out).keys() > EARLIER.keys()
    assert explained(OSError(errno.ENOSPC, "")).startswith("The disk is full")


def test_a_scene_that_cannot_be_saved_leaves_the_earlier_maps_too(folder, out):
    def small_files():  # Enough for the maps and the report, but not for the scene.
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))

    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"))
    new_image(patches(512)).use_fake_user = True
    bpy.ops.wm.save_mainfile()
    command = "optimize", *inputs(folder), "--out", out, *QUICK, "--solve=albedo", "--storage=png"
    assert "free space" in message_of(dppt(*command, status=1, before=small_files))
    assert result_files(out) == EARLIER
    assert "The job is solved" in dppt(*command, "--resume")
    bpy.ops.wm.open_mainfile(filepath=str(out / "result.blend"))
    assert_painted()


@pytest.mark.parametrize("name", ["map.exr", "map.png"])
def test_an_image_that_is_cut_short_replaces_nothing(tmp_path, name):
    (tmp_path / name).write_bytes(b"earlier")
    usual, noise = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        np.random.default_rng(0).random((40, 40, 3)),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            write_image(tmp_path / name, np.uint16(noise * 60_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert result_files(tmp_path) == {name: b"earlier"}


def test_memory_that_runs_out_is_named(folder, out):
    def little_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    dppt("export", *inputs(folder), "--out", out, "--size=8192", "--solve=albedo", "--seconds=1")
    assert "Memory ran out" in message_of(dppt("solve", out, status=1, before=little_memory))
    assert result_files(out) == EARLIER


def test_a_nan_in_a_gradient_reaches_no_map(tmp_path, monkeypatch):
    def spoiled(self, blank=objective.MapParameters.blank):
        gradient = blank(self)
        dr.scatter(gradient, dr.nan, mi.UInt32(803, 1000))
        return gradient

    monkeypatch.setattr(objective.MapParameters, "blank", spoiled)
    maps = solved(from_grey(TILE), capture(tmp_path, TILE, under_lamps())).maps["Target"]
    assert all(np.isfinite(pixels).all() for pixels in maps.values())
    assert_recovered(maps, 1.5)
