"""A shot list from photos' names. What cannot be told is left empty and named, never guessed."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..common.errors import InputError
from ..model.shots import MOSAICS, STOKES
from .rig import RELATIONS
from .shot_list import Row

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".dng", ".iiq", ".nef"),
    *(".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".srw"),
)
SUFFIXES = (*RAW_SUFFIXES, ".exr", ".tif", ".tiff", ".png", ".jpg", ".jpeg")
"""Of two files with one name, the earlier kind is used."""
CLEAR_GLARE = 0.08
"""The least difference in `highlights.glare` that tells the two photos of a pair apart."""
_WORDS = RELATIONS | {word: word for word in (*STOKES, *MOSAICS)}
_ENDING = re.compile(r"(.*?)[ _.-](mosaic-color|[a-z]+|s[0-3]|a?\d{1,3})(?:deg|°)?")
_MASK = re.compile(r"(^|[ _.-])masks?$")


@dataclass(frozen=True)
class Studio:
    """What photos can be matched to."""

    cameras: tuple[str, ...] = ()
    flash: str = ""
    """The light to name, if the scene has one obvious one."""
    lights: dict[str, bool] = field(default_factory=dict)
    """Whether each has a polarizer."""
    backdrops: dict[str, str] = field(default_factory=dict)
    """Cameras, by the file name of their background image."""
    frames: range = range(0)
    """The scene's, if it has one camera and anything moves."""


def photos_in(folder: Path) -> list[Path]:
    """Also those in folders for an analyzer or for masks."""
    named = (*_WORDS, "images", "photos")
    inner = [p for p in folder.iterdir() if p.is_dir() and (_key(p.name) in named or _is_mask(p))]
    beside = [p for p in folder.parent.glob("[Mm]asks") if p.is_dir() and p != folder]
    files = [file for own in (folder, *beside) for file in own.iterdir()]
    files += (file for own in inner for file in own.rglob("*"))
    if not any(_is_image(file) and not _is_mask(file) for file in files):
        raise InputError(
            f'"{folder}" holds no shots.csv, and no RAW, EXR, PNG, JPEG or TIFF photos.'
        )
    return files


def match(files: Iterable[Path], studio: Studio) -> list[Row]:
    """A row for each photo, in the order of their names."""
    cameras = {_key(form): name for name in studio.cameras for form in (Path(name).name, name)}
    cameras = {_key(file): name for file, name in studio.backdrops.items()} | cameras
    images = sorted(filter(_is_image, files), key=_order)
    masks = {_key(_MASK.sub("", _key(f.name))): f for f in images if _is_mask(f)}
    photos = {(f.parent, _key(f.name)): f for f in reversed(images) if not _is_mask(f)}
    named = [(photo, *_split(photo, cameras, studio)) for photo in reversed(photos.values())]
    # Of a pair such as a_cross and a_par, only one may have been given a camera.
    cameras = {v: cameras[_key(p.name)] for p, v, _ in named if _key(p.name) in cameras} | cameras
    views = {view: index for index, view in enumerate(dict.fromkeys(one[1] for one in named))}
    rows = []
    for photo, view, analyzer in named:
        own = _key(photo.name)
        camera = (
            cameras.get(_key(f"{photo.parent.name}/{own}"))
            or cameras.get(own)
            or cameras.get(view, "")
        )
        light = next((name for name in studio.lights if _mentions(view, name)), studio.flash)
        mask = masks.get(own) or masks.get(view) or masks.get("")
        frame = str(studio.frames[views[view]]) if len(views) == len(studio.frames) else ""
        origin = f'The photo "{photo.name}"'
        rows.append(Row(origin, photo, camera, analyzer, light, mask=mask, frame=frame))
    return rows


def may_alternate(rows: Sequence[Row], studio: Studio) -> bool:
    lit = bool(studio.flash) or any(studio.lights.values())
    return lit and len(rows) > 1 and not any(row.analyzer for row in rows)


def alternated(rows: Sequence[Row], glares: Sequence[float], studio: Studio) -> list[Row]:
    """Pair each photo with the next, if most pairs then differ in their highlights the same way.

    A pair shares its camera, mask and frame. One that shows no difference is left alone.
    """
    pairs = range(0, len(rows) - 1, 2)
    lead = [glares[k] - glares[k + 1] for k in pairs]
    votes = Counter(gap > 0 for gap in lead if abs(gap) > CLEAR_GLARE).most_common(1)
    # Two views differ in their highlights anyway, so pairs of them have more to prove.
    views = [(row.camera, row.frame, row.light) for row in rows]
    apart = any(
        a and b and a != b for k in pairs for a, b in zip(views[k], views[k + 1], strict=True)
    )
    if not votes or votes[0][1] < (max(0.9 * len(lead), 6) if apart else 0.75 * len(lead)):
        return list(rows)
    found = list(rows)
    for k, gap in zip(pairs, lead, strict=True):
        if (gap > 0) != votes[0][0] and abs(gap) < CLEAR_GLARE:
            continue
        frame = str(studio.frames[k // 2]) if len(studio.frames) == len(lead) else ""
        for own, other, parallel in ((k, k + 1, gap > 0), (k + 1, k, gap <= 0)):
            found[own] = replace(
                rows[own],
                analyzer="parallel" if parallel else "cross",
                camera=rows[own].camera or rows[other].camera,
                mask=rows[own].mask or rows[other].mask,
                frame=rows[own].frame or frame,
            )
    return found


def completed(rows: Sequence[Row], studio: Studio) -> tuple[list[Row], list[str]]:
    """Also what was matched, then a sentence for each kind of thing that was not."""
    # Photogrammetry seldom places every photo. If it has placed some, the rest are left out.
    some_placed = len(studio.cameras) > 1 and any(row.camera for row in rows)
    found, bare = [], set()
    for row in rows:
        if row.analyzer in RELATIONS and not studio.lights.get(row.light, True):
            bare.add(row.light)
            row = replace(row, light_polarizer="0")
        found.append(replace(row, used=bool(row.camera) or not some_placed))
    assumed = [
        f'"{name}" has no polarizer set, so it is taken to be at 0°.' for name in sorted(bare)
    ]
    return found, _account(found, studio) + assumed


def _account(rows: Sequence[Row], studio: Studio) -> list[str]:
    used = [row for row in rows if row.used]
    counts = Counter(row.analyzer for row in used if row.analyzer)
    facts = {
        "camera": len({row.camera for row in used} - {""}),
        "light": len({row.light for row in used} - {""}),
        "frame": len({row.frame for row in used} - {""}),
        "mask": len({row.mask for row in used} - {None}),
    }
    parts = [f"{n} {name}{'s' * (n > 1)}" for name, n in facts.items() if n]
    parts += [
        f"{n} {word}" if not word.isdigit() else f"{n} at {word}°" for word, n in counts.items()
    ]
    gaps = {
        "These have no camera, as none is named like them": [
            r for r in rows if not r.camera and len(studio.cameras) != 1
        ],
        "These take the camera's own analyzer": [row for row in used if not row.analyzer],
        "These have no mask": [row for row in used if not row.mask and facts["mask"]],
        f"The scene's {len(studio.frames)} frames are not one for each view, so these have none": [
            row for row in used if not row.frame and studio.frames
        ],
    }
    return [
        f"Matched {len(used)} of {len(rows)} photos{': ' * bool(parts)}{', '.join(parts)}.",
        *(f"{text}: {_listed(own)}." for text, own in gaps.items() if own),
    ]


def _listed(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - 8} more" if len(rows) > 8 else ""
    return ", ".join(row.photo.name for row in rows[:8]) + more


def _split(photo: Path, cameras: Mapping[str, str], studio: Studio) -> tuple[str, str]:
    """The name of the view, and the analyzer that its ending or its folder gives."""
    stem, in_folder = _key(photo.name), _WORDS.get(photo.parent.name.casefold(), "")
    found = _ENDING.fullmatch(stem)
    if found is None:
        return stem, in_folder
    view, ending = found.groups()
    if ending in _WORDS:
        return view, _WORDS[ending]
    # A number is as often a count as an angle, so it needs more to go by.
    follows_name = view in cameras or any(_key(name) == view for name in studio.lights)
    marked = ending[0] == "a" or not stem[-1].isdigit()
    if ending[-1].isdigit() and (follows_name or marked) and not in_folder and stem not in cameras:
        return view, str(int(ending.lstrip("a")))
    return stem, in_folder


def _mentions(view: str, name: str) -> bool:
    return bool(re.search(rf"(^|[ _.-]){re.escape(name.casefold())}($|[ _-])", view))


def _is_image(file: Path) -> bool:
    return file.suffix.casefold() in SUFFIXES and not file.name.startswith(".")


def _is_mask(file: Path) -> bool:
    """RealityScan writes `a.jpg.mask.png`, and COLMAP `masks/a.jpg.png`."""
    doubled = _is_image(file) and _is_image(Path(file.stem))
    in_folder = _is_image(file) and file.parent.name.casefold().lstrip("._") in ("mask", "masks")
    return doubled or in_folder or bool(_MASK.search(_key(file.name)))


def _order(file: Path) -> tuple[list[tuple[int, str]], int, Path]:
    """Numbers by their value, so that 9 comes before 10."""
    parts = re.findall(r"(\d{1,18})|(\D+)", _key(file.name))
    kind = SUFFIXES.index(file.suffix.casefold())
    return [(int(number or 0), text) for number, text in parts], kind, file.parent


def _key(name: str) -> str:
    """Photogrammetry tools name cameras and masks after the whole file name."""
    name = name.casefold()
    end = next((end for end in SUFFIXES if name.endswith(end)), "")
    return _key(name.removesuffix(end)) if end else name
