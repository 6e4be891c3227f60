"""Files that are whole or not there, whenever the process is killed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the path that this yields. It then takes the place of `path`."""
    partial = path.with_name(f"{path.stem}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(
            json.dumps(document, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace"
        )
