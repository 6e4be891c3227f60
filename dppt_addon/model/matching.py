"""A shot list from photos' names. What a name does not say is left empty, never guessed."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .errors import InputError
from .shot_list import Row, read_shot_list

SUFFIXES = (".exr", ".png", ".jpg", ".jpeg", ".tif", ".tiff")
_WORDS = {"cross": "cross", "crossed": "cross", "par": "parallel", "parallel": "parallel"}
_ENDING = re.compile(r"(.*?)[ _.-]([a-z]+|a?\d{1,3})")
_MASK = re.compile(r"(^|[ _.-])masks?$")


def read_shots(path: Path, cameras: Iterable[str], flash: str) -> list[Row]:
    """From a CSV file, a folder that has a shots.csv, or a folder of photos."""
    if not path.is_dir():
        return read_shot_list(path)
    if (path / "shots.csv").is_file():
        return read_shot_list(path / "shots.csv")
    folders = [path, *(p for p in path.iterdir() if p.name.casefold() in _WORDS and p.is_dir())]
    files = sorted(file for folder in folders for file in folder.iterdir())
    if rows := match(files, cameras, flash):
        return rows
    raise InputError(f'"{path}" holds no shots.csv, and no EXR, PNG, JPEG or TIFF photos.')


def match(files: Iterable[Path], cameras: Iterable[str], flash: str) -> list[Row]:
    """A row for each photo. `flash` is the light to name, if the scene has one obvious one."""
    by_name = {_key(name): name for name in cameras}
    images = [f for f in files if f.suffix.casefold() in SUFFIXES and not f.name.startswith(".")]
    masks = {_key(_MASK.sub("", f.stem.casefold())): f for f in images if _is_mask(f)}
    rows = []
    for photo in (file for file in images if not _is_mask(file)):
        view, analyzer = _split(photo, by_name)
        mask = masks.get(_key(photo.stem)) or masks.get(view) or masks.get("")
        origin = f'The photo "{photo.name}"'
        rows.append(Row(origin, photo, by_name.get(view, ""), analyzer, flash, mask=mask))
    return rows


def _split(photo: Path, cameras: Mapping[str, str]) -> tuple[str, str]:
    """The name of the view, and the analyzer that its ending or its folder gives."""
    stem, in_folder = _key(photo.stem), _WORDS.get(photo.parent.name.casefold(), "")
    found = _ENDING.fullmatch(stem)
    if found is None or stem in cameras:
        return stem, in_folder
    view, ending = found.groups()
    if ending in _WORDS:
        return view, _WORDS[ending]
    # A number is as often a count as an angle, so it needs a camera before it, or an "a".
    if ending[-1].isdigit() and (view in cameras or ending[0] == "a") and not in_folder:
        return view, str(int(ending.lstrip("a")))
    return stem, in_folder


def _is_mask(file: Path) -> bool:
    return bool(_MASK.search(file.stem.casefold()))


def _key(name: str) -> str:
    """Photogrammetry tools name cameras and masks after the whole file name."""
    name = name.casefold()
    return next((name.removesuffix(end) for end in SUFFIXES if name.endswith(end)), name)
