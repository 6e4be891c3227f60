"""An output folder, for one run at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..common.errors import InputError


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Makes the folder. The system frees its lock, however the process ends."""
    lock = FileLock(out / ".dppt.lock", timeout=0)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f'Another run is writing to "{out}". Wait for it, or choose another folder.'
        ) from error
    except OSError as error:
        raise InputError(
            f'Cannot write to "{out}": {error.strerror}. Choose another folder.'
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file.
            Path(lock.lock_file).unlink()
        lock.release()
