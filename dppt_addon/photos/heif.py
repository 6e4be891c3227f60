"""HEIC files, through libheif, which turns them upright."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..model.scene import Array
from .header import Header, check_size, coded_space, exposure_fields
from .tags import embedded, parse_exif


def read_heif_header(path: Path) -> Header:
    with _opened(path) as file:
        info, codes = file.info, file.info.get("nclx_profile")
        return Header(
            size=file.size,
            profile=info.get("icc_profile", b""),
            space=coded_space(codes["color_primaries"], codes["transfer_characteristics"])
            if codes
            else "",
            halved=(info.get("chroma") in (420, 422), info.get("chroma") == 420),
            **exposure_fields(parse_exif(io.BytesIO(embedded(info["exif"] or b"")))),
        )


def read_heif(path: Path) -> tuple[Array, Array | None]:
    with _opened(path) as file:
        pixels = np.atleast_3d(np.array(file))
        return pixels[..., : 3 if pixels.shape[2] > 2 else 1], pixels[
            ..., -1
        ] if file.has_alpha else None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pillow_heif  # Here, as it brings large codecs that few jobs need.

    try:
        file = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
        check_size(file.size, f'"{path}"')
        yield file
    except (ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise InputError(f'"{path}" is damaged or cut short. Copy it again.') from error
