"""The shots' photos, decoded and averaged down. They know nothing of cameras or geometry."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..common.errors import listed
from ..model.shots import Photo, Shot
from ..photos.inspection import is_black, remarks
from ..photos.measurements import READERS, read_photo, reduced

Layers = list[Photo]
"""A shot's photo or, once a mosaic is averaged down, one photo for each of its angles."""


class Measurements:
    def __init__(self, shots: Sequence[Shot]) -> None:
        self.shots = shots
        self._remarks: dict[int, list[str]] = {}
        self._kept: dict[int, tuple[int, Layers]] = {}

    @property
    def warnings(self) -> list[str]:
        """About the photos that have been read."""
        return listed(line for shot in sorted(self._remarks) for line in self._remarks[shot])

    def read(self, shots: Sequence[int], spans: Sequence[int]) -> Iterator[Layers]:
        """These shots in turn, with squares of each one's span as one pixel.

        The next few are decoded while one is used.
        """
        with ThreadPoolExecutor(READERS) as pool:
            waiting: deque[Future[Layers]] = deque()
            for shot in shots:
                waiting.append(pool.submit(self._layers, shot, spans[shot]))
                if len(waiting) > READERS:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def keep(self, shot: int, span: int, layers: Layers) -> None:
        """Hold these in memory, so that this span and its multiples need no file."""
        self._kept[shot] = span, layers

    def _layers(self, index: int, span: int) -> Layers:
        kept_span, layers = self._kept.get(index, (0, []))
        if kept_span and span % kept_span == 0:
            return averaged(layers, span // kept_span)
        photo = read_photo(shot := self.shots[index])
        self._remarks[index] = list(remarks(shot, photo))
        return reduced(unused(photo) if is_black(shot, photo) else photo, span)


def averaged(layers: Layers, span: int) -> Layers:
    return [small for photo in layers for small in reduced(photo, span)]


def unused(photo: Photo) -> Photo:
    return replace(photo, used=np.broadcast_to(False, photo.used.shape))
