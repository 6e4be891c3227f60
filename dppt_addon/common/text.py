"""Text as people's programs store it."""

import re
import unicodedata

import chardet

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "gb18030")
"""What Excel writes. A few accents are too little to tell more code pages apart."""


def decoded(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", "replace")


def readable(name: str) -> str:
    """A file's name, which on Linux can be bytes of any encoding."""
    undecoded = re.search("[\udc80-\udcff]", name)
    return decoded(name.encode(errors="surrogateescape")) if undecoded else name


def plain(name: str) -> str:
    """What is the same for all spellings of a name."""
    return unicodedata.normalize("NFC", readable(name)).casefold().strip()
