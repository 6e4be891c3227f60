"""What is wrong with the photos themselves."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..common.errors import InputError
from ..model.shots import Photo, Shot
from .measurements import READERS, read_photo
from .metadata import is_turned_on_a_guess

ALL_BLACK = "All photos are black. Check that the light fired, and that these are the right files."


def is_black(shot: Shot, photo: Photo) -> bool:
    return not shot.signed and bool(photo.values.max() <= 0)


def remarks(shot: Shot, photo: Photo) -> Iterator[str]:
    if is_black(shot, photo):
        yield f'"{shot.photo.name}" is all black, and is left out.'
    if is_turned_on_a_guess(shot):
        yield (
            f'"{shot.photo.name}" is tagged as turned, and is taken to have been upright for the '
            "reconstruction. If that had the camera's JPEG, put it beside the RAW file."
        )
    if photo.invalid:
        yield f'"{shot.photo.name}" has {photo.invalid} NaN or infinite pixels, which are left out.'


def problems(shots: Sequence[Shot], goes_on: Callable[[float], bool]) -> list[str]:
    """Of the files that exist. `goes_on` is told the share that is done."""

    def examined(shot: Shot) -> str:
        try:
            return ALL_BLACK if is_black(shot, read_photo(shot)) else ""
        except InputError as error:
            return str(error)

    present, found = [shot for shot in shots if all(map(Path.is_file, shot.files))], []
    with ThreadPoolExecutor(READERS) as pool:
        for problem in pool.map(examined, present):
            found.append(problem)
            if not goes_on(len(found) / len(present)):
                pool.shutdown(cancel_futures=True)
                break
    return [problem for problem in found if problem and (problem != ALL_BLACK or all(found))]
