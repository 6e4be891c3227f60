"""The shot list: a CSV file with one row for each photo."""

import csv
import io
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from ..common.atomic import replacing
from ..common.errors import InputError, refuse
from ..common.text import decoded, plain, readable

COLUMNS = (
    "photo",
    "camera",
    "frame",
    "analyzer",
    "light",
    "light_polarizer",
    "mask",
    "exposure",
    "pose",
)
MOST_SHOTS = 10_000
_MOST_BYTES = 2_000 * MOST_SHOTS
_FORMULA = re.compile(r"'*([=@]|[+-](?![\d.,]+°?$))")
"""What a spreadsheet would compute. It is written after an apostrophe."""


@dataclass(frozen=True)
class Row:
    """A shot as it was written down. An empty cell means the default."""

    origin: str
    """Where it stands, for messages: "Row 3 of shots.csv"."""
    photo: Path
    camera: str = ""
    analyzer: str = ""
    light: str = ""
    light_polarizer: str = ""
    mask: Path | None = None
    exposure: str = ""
    frame: str = ""
    used: bool = True
    pose: str = ""

    @property
    def files(self) -> list[Path]:
        return [self.photo, self.mask] if self.mask else [self.photo]


def check_count(shots: int) -> None:
    if shots > MOST_SHOTS:
        raise InputError(f"There are {shots} shots, and the limit is {MOST_SHOTS}. Leave some out.")


def write_shot_list(path: Path, rows: Sequence[Row]) -> None:
    def cell(value: str | Path | None) -> str:
        text = _relative(value, path) if isinstance(value, Path) else (value or "").strip()
        return f"'{text}" if _FORMULA.match(text) else text

    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [COLUMNS, *([cell(getattr(r, c)) for c in COLUMNS] for r in rows)]
        )


def read_shot_list(path: Path, notes: list[str] | None = None) -> list[Row]:
    """Adds what it passes over to the `notes`."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f'"{path}" is too large for a list of at most {MOST_SHOTS} shots.')
        header, lines = _table(decoded(path.read_bytes()), path)
    except OSError as error:
        raise InputError(f'Cannot read the shot list "{path}": {error.strerror}.') from error
    except csv.Error as error:
        raise InputError(f'"{path}" is no table of text. Save it as CSV.') from error

    rows, problems = [], _header_problems(header, path)
    refuse(problems)
    check_count(len(lines))
    if notes is not None and (others := [name for name in header if name and name not in COLUMNS]):
        notes.append(f"These columns of {path.name} are passed over: {', '.join(others)}.")
    listing = cache(_listing)
    for number, line in lines:
        origin = f"Row {number} of {path.name}"
        cells = {name: _unquoted(cell) for name, cell in zip(header, line, strict=False) if name}
        if sum(map(bool, line)) > sum(map(bool, cells.values())):
            problems.append(f"{origin} has a value under no heading. Quote cells that hold commas.")
        elif not cells.get("photo"):
            problems.append(f"{origin} names no photo. Name one, or delete the row.")
        else:
            photo, mask = (
                _beside(path, cells.pop(name, ""), listing) for name in ("photo", "mask")
            )
            assert photo is not None
            known: dict[str, Any] = {name: cells[name] for name in cells.keys() & COLUMNS}
            rows.append(Row(origin, photo=photo, mask=mask, used=True, **known))
    refuse(problems)
    if not rows:
        raise InputError(f"{path.name} lists no photos. Add a row for each.")
    return rows


def _table(text: str, path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The headings, and the filled rows below them with their numbers."""
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        lines = [(number, [cell.strip() for cell in line]) for number, line in enumerate(reader, 1)]
        for number, line in lines:
            header = [re.sub(r"[\s_-]+", "_", cell.casefold()) for cell in line]
            if "photo" in header:
                return header, [entry for entry in lines[number:] if any(entry[1])]
    raise InputError(f'{path.name} has no column headed "photo". Add a row of headings.')


def _header_problems(header: list[str], path: Path) -> list[str]:
    problems, absent = [], [name for name in COLUMNS if name not in header]
    for name in filter(None, header):
        meant = get_close_matches(name, absent, 1, 0.7) or [c for c in absent if c[:3] == name]
        if name not in COLUMNS and meant:
            problems.append(
                f'{path.name} has the unknown column "{name}". Did you mean "{meant[0]}"?'
            )
        elif name in COLUMNS and header.count(name) > 1:
            problems.append(f'{path.name} has two columns headed "{name}". Delete one.')
    return problems


def _unquoted(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _relative(file: Path, shot_list: Path) -> str:
    """If they are on the same drive."""
    near = file.anchor == shot_list.absolute().anchor
    parts = Path(os.path.relpath(file, shot_list.parent) if near else file).parts
    return Path(*map(readable, parts)).as_posix()


def _beside(shot_list: Path, cell: str, listing: Callable[[Path], dict[str, Path]]) -> Path | None:
    """The file that a cell names, however the disk spells it."""

    def found(path: Path) -> Path:
        if os.path.exists(path) or path == path.parent:
            return path
        folder = found(path.parent)
        return listing(folder).get(plain(path.name), folder / path.name)

    cell = cell.replace("\\", "/")
    return found(shot_list.absolute().parent / cell) if cell else None


def _listing(folder: Path) -> dict[str, Path]:
    return {plain(path.name): path for path in folder.glob("*")} if os.path.isdir(folder) else {}
