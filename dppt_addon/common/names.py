"""Users' names as file names."""

import os
import re
import unicodedata
import zlib
from collections.abc import Sequence

from .text import plain, readable

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def file_stems(names: Sequence[str]) -> list[str]:
    """Stems that stay inside their folder and differ on every file system."""
    stems: list[str] = []
    taken = set()
    for name in names:
        base = (
            _FORBIDDEN.sub("_", unicodedata.normalize("NFC", readable(name)))
            .encode()[:200]
            .decode(errors="ignore")
        )
        base = stem = f"_{base}" if not base or _DEVICES.fullmatch(base) else base
        count = 1
        while stem.casefold() in taken:
            count += 1
            stem = f"{base}_{count}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems


def object_name(file: str) -> str:
    """For a camera that is named after a photo. Blender 4 would cut it off after 63 bytes."""
    if len(data := file.encode()) <= 63:
        return file
    return f"…{data[-50:].decode(errors='ignore')} #{fingerprint(file)}"


def fingerprint(file: str) -> str:
    """Of a path, whatever its spelling and suffix."""
    return f"{zlib.crc32(os.path.splitext(plain(file))[0].encode()):08x}"


def tile_key(name: str, tile: int) -> str:
    return f"{name} <UDIM {tile}>" if tile else name
