"""Users' names as file names."""

import re
import unicodedata
from collections.abc import Sequence

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def file_stems(names: Sequence[str]) -> list[str]:
    """Stems that stay inside their folder and differ on every file system."""
    stems: list[str] = []
    taken = set()
    for name in names:
        base = (
            _FORBIDDEN.sub("_", unicodedata.normalize("NFC", name))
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


def tile_key(name: str, tile: int) -> str:
    return f"{name} <UDIM {tile}>" if tile else name
