"""Which files of a folder DPPT wrote. It replaces only those, and only while they are unchanged."""

import hashlib
import itertools
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .atomic import write_json
from .errors import refuse

NAME, ASIDE = ".dppt.json", "kept"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.digests: dict[str, list[str]] = {}
        """By file name: of the last version and, as writing that may fail, of the one before."""
        self.holder = ""
        """The .blend file that the folder's result is for, relative to the folder."""
        with suppress(
            OSError, ValueError, KeyError, TypeError
        ):  # Then nothing is known to be ours.
            document = json.loads((folder / NAME).read_bytes())
            self.digests, self.holder = dict(document["digests"]), str(document["holder"])

    def is_ours(self, name: str) -> bool:
        known = self.digests.get(name.casefold())
        return known is not None and digest(self.folder / name) in known

    def check(self, patterns: Iterable[str]) -> None:
        """Refuse if a file that one of these expressions matches must not be replaced."""
        wanted = re.compile("|".join(patterns), re.IGNORECASE)
        names = sorted(path.name for path in self.folder.glob("*") if wanted.fullmatch(path.name))
        refuse(self._objection(name) for name in names if not self.is_ours(name))

    def accept(self, staged: Path) -> None:
        """Move that folder's files in. One that has come to be in the way is moved aside."""
        paths = sorted(staged.iterdir(), key=lambda path: path.name == "report.json")
        for path in paths:
            old = self.folder / path.name
            if old.exists() and not self.is_ours(path.name):
                self._set_aside(old)
            self.digests[path.name.casefold()] = list(filter(None, map(digest, (path, old))))
        self.write()
        for path in paths:
            path.replace(self.folder / path.name)
        staged.rmdir()

    def write(self) -> None:
        write_json(self.folder / NAME, {"holder": self.holder, "digests": self.digests})

    def _objection(self, name: str) -> str:
        known = name.casefold() in self.digests
        why = "has been changed since DPPT wrote it" if known else "was not written by this DPPT"
        path = self.folder / name
        return f'"{path}" {why}, and would be replaced. Move it, or choose another output folder.'

    def _set_aside(self, path: Path) -> None:
        folders = (self.folder / f"{ASIDE}-{number}" for number in itertools.count(1))
        place = next(own for folder in folders if not (own := folder / path.name).exists())
        place.parent.mkdir(exist_ok=True)
        path.rename(place)


@contextmanager
def delivering(out: Path, patterns: Iterable[str]) -> Iterator[Path]:
    """Write files of these names to the folder that it yields. All then move to `out`, or none."""
    Ledger(out).check(patterns)
    staged = out / ".dppt-partial"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        yield staged
        Ledger(out).accept(staged)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def any_of(names: Iterable[str]) -> str:
    """A regular expression."""
    return f"({'|'.join(map(re.escape, names))})"


def digest(path: Path) -> str:
    """The SHA-256. Empty if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
