"""What a run has reached, on disk, so that another can go on from there."""

import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.atomic import replacing
from ..common.throttle import Throttle
from ..model.scene import Array

Entry = dict[str, Array]


@dataclass(frozen=True)
class Journal:
    """Each stage keeps its state in entries of its own, which are NumPy archives."""

    folder: Path
    prefix: str = ""
    throttle: Throttle = field(default_factory=lambda: Throttle(seconds=3, share=0.04))

    def part(self, name: str) -> "Journal":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def read(self, name: str) -> Entry:
        """Empty if there is none, or it is damaged: the stage then starts again."""
        try:
            with self._path(name).open("rb") as file, np.load(file) as archive:
                return dict(archive)
        except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
            return {}

    def write(self, name: str, **values: Any) -> None:
        with replacing(self._path(name)) as partial:
            np.savez(partial, **values)

    def note(self, name: str, **values: Any) -> None:
        """Write it only if some time has passed."""
        if self.throttle.due:
            with self.throttle.timed():
                self.write(name, **values)

    def forget(self, *patterns: str) -> None:
        for pattern in patterns:
            for path in self.folder.glob(self._path(pattern).name):
                path.unlink()

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.prefix}{name}.npz"
