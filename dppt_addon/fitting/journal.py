"""What a run has reached, on disk, so that another can go on from there."""

import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..model.atomic import replacing
from ..model.scene import Array
from ..model.throttle import Throttle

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

    def forget(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.prefix}{name}.npz"
