"""Files as other programs write them, made by hand from their specifications."""

import struct
import zlib

import numpy as np
import OpenImageIO as oiio


def write_tagged(path, pixels, **tags):
    image = oiio.ImageBuf(np.ascontiguousarray(pixels))
    for name, value in tags.items():
        if isinstance(value, np.ndarray):
            kind = "uint8" if value.dtype == np.uint8 else "float"
            value = value if kind == "uint8" else tuple(value.tolist())
            image.specmod().attribute(name, oiio.TypeDesc(f"{kind}[{len(value)}]"), value)
        else:
            image.specmod().attribute(name, value)
    assert image.write(str(path))


def write_png(path, pixels, gamma=None, *chunks):
    _png(
        path,
        b"IHDR" + struct.pack(">II5B", *pixels.shape[1::-1], 16, 2 * (pixels.ndim > 2), 0, 0, 0),
        *([b"gAMA" + struct.pack(">I", round(1e5 / gamma))] if gamma else []),
        *chunks,
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)),
    )


def write_black_png(path, side):
    """Of one bit a pixel, so that a huge one is a small file."""
    rows = zlib.compress(bytes(side * (1 + side // 8)), 1)
    _png(path, b"IHDR" + struct.pack(">II5B", side, side, 1, 0, 0, 0, 0), b"IDAT" + rows)


def _png(path, *parts):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (*parts, b"IEND"))))


def icc_profile(colorants, gamma):
    """Of a grey space, without `colorants`."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(65536 * v) for v in values))

    curve, white = (
        b"curv\0\0\0\0" + struct.pack(">IHH", 1, round(256 * gamma), 0),
        (0.9642, 1, 0.8249),
    )
    tags = {b"wtpt": xyz(white)}
    tags |= {} if colorants else {b"kTRC": curve}
    space = b"RGB " if colorants else b"GRAY"
    for letter, colorant in zip((b"r", b"g", b"b"), colorants, strict=False):
        tags |= {letter + b"XYZ": xyz(colorant), letter + b"TRC": curve}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table, body = table + name + struct.pack(">II", start + len(body), len(data)), body + data
    header = (
        struct.pack(">I4xI", start + len(body), 0x02100000)
        + b"mntr"
        + space
        + b"XYZ "
        + bytes(12)
        + b"acsp"
    )
    header = (header.ljust(68, b"\0") + xyz(white)[8:]).ljust(128, b"\0")
    return np.frombuffer(header + table + body, np.uint8).copy()


def write_dng(path, grey, neutral, orientation=1, black=512, white=15000, more=None):
    """An RGGB sensor that looks at shades of grey, with green saturating at 1."""
    height, width = grey.shape
    response = np.tile(np.take(neutral, [[0, 1], [1, 2]]), (height // 2, width // 2))
    counts = np.uint16(black + (grey * response).clip(0, 1) * (white - black) + 0.5).tobytes()
    from_xyz = (3.2405, -1.5371, -0.4985, -0.9693, 1.876, 0.0416, 0.0556, -0.204, 1.0572)

    def fractions(values):
        return [part for value in values for part in (round(value * 10_000), 10_000)]

    shorts = {256: width, 257: height, 258: 16, 259: 1, 262: 32803, 274: orientation, 277: 1}
    shorts |= {278: height, 50714: black, 50717: white, 50778: 21}
    tags = {number: (3, "H", [value]) for number, value in shorts.items()}
    tags |= {273: (4, "I", [8]), 279: (4, "I", [len(counts)]), 33421: (3, "H", [2, 2])}
    tags |= {33422: (1, "B", [0, 1, 1, 2]), 50706: (1, "B", [1, 4, 0, 0])}
    tags |= {50708: (2, "B", list(b"Test camera\0")), 50721: (10, "i", fractions(from_xyz))}
    tags |= {50728: (5, "I", fractions(neutral))}
    start = 8 + len(counts)
    path.write_bytes(
        b"II*\0" + struct.pack("<I", start) + counts + directory(tags | (more or {}), start)
    )


def directory(tags, start):
    """TIFF's. A tag that points to another one is that one's tags."""
    table, rest = struct.pack("<H", len(tags)), b""
    for number, tag in sorted(tags.items()):
        if isinstance(tag, dict):
            at = start + 6 + 12 * len(tags) + len(rest)
            tag, rest = (4, "I", [at]), rest + directory(tag, at)
        kind, code, values = tag
        data = struct.pack(f"<{len(values)}{code}", *values)
        if len(data) > 4:
            data, rest = struct.pack("<I", start + 6 + 12 * len(tags) + len(rest)), rest + data
        table += struct.pack(
            "<HHI", number, kind, len(values) // (1 + (kind in (5, 10)))
        ) + data.ljust(4, b"\0")
    return table + bytes(4) + rest


def sony_mosaic(by_angle, colour):
    """From RGB images behind 0°, 45°, 90° and 135°."""
    found = np.empty(by_angle[0].shape[:2], np.float32)
    for y, x in np.ndindex(4, 4):
        pixels = by_angle[[[2, 1], [3, 0]][y % 2][x % 2]][y::4, x::4]
        found[y::4, x::4] = pixels[..., y // 2 + x // 2] if colour else pixels.mean(axis=2)
    return found
