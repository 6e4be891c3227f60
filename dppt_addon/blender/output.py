"""The output folder, as Blender's files share it."""

import os
import re
from pathlib import Path

import bpy

from ..common.errors import InputError, refuse
from ..common.ledger import Ledger
from ..common.names import file_stems
from ..jobs.delivery import map_patterns
from ..jobs.summary import Summary
from ..model.job import Job
from .map_images import is_ours
from .paths import absolute, stored_path

DEFAULT = "//dppt"


def default_folder(scene: bpy.types.Scene) -> Path:
    """Of the .blend files in one folder, the first to run gets it, and the others one inside it."""
    out, own = absolute(DEFAULT), Path(bpy.data.filepath)
    if holder := Ledger(out).holder:
        taken = holder != _relative(own, out)
    else:
        taken = (out / "report.json").exists() and absolute(scene.dppt.report).parent != out
    return out / f"{file_stems([own.stem])[0]} blend" if taken else out


def check_output(out: Path, job: Job, blend_file: Path) -> None:
    """Refuse to write maps over textures that this file's materials, or another file's, use."""
    ours = re.compile("|".join(map_patterns(job)), re.IGNORECASE)
    linked = (i for i in bpy.data.images if i.filepath and not (i.packed_file or is_ours(i)))
    refuse(
        f'A map would replace the texture "{path}". Choose another output folder.'
        for path in (absolute(image.filepath) for image in linked)
        if path.parent.resolve() == out.resolve() and ours.fullmatch(path.name)
    )
    holder = Ledger(out).holder
    another = holder != _relative(blend_file, out) and (out / holder).is_file()
    if another and (out / "report.json").exists() and Summary.read(out).storage != "packed":
        raise InputError(
            f'"{Path(holder).name}" links to the maps in "{out}". Choose another folder.'
        )


def hold(out: Path, blend_file: Path) -> None:
    ledger = Ledger(out)
    ledger.holder = _relative(blend_file, out)
    ledger.write()


def save_copy(path: Path, staged: Path) -> None:
    """Into the `staged` folder, with the relative paths that it will need once it is at `path`."""
    partial = path.with_name(f".{path.stem}.partial.blend")
    partial.unlink(missing_ok=True)
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(partial), copy=True, relative_remap=True)
    except RuntimeError as error:
        raise OSError(f'Blender cannot write "{path}"') from error
    staged.mkdir(exist_ok=True)
    partial.replace(staged / path.name)


def relink(source: Path, out: Path) -> None:
    """Point the images that were loaded from one folder to where their files are about to go."""
    for image in bpy.data.images:
        if image.is_editable and (path := absolute(image.filepath)).parent == source:
            image.filepath_raw = stored_path(out / path.name)
            for packed in image.packed_files:
                packed.filepath = stored_path(out / absolute(packed.filepath).name)


def _relative(file: Path, out: Path) -> str:
    return Path(os.path.relpath(file, out) if file.anchor == out.anchor else file).as_posix()
