"""Moving a result from its job's folder to the output folder, over nothing but our own files."""

from contextlib import suppress
from pathlib import Path

from ..common.errors import InputError
from ..common.ledger import Ledger, any_of
from ..common.names import file_stems
from ..model.job import Job
from ..model.settings import MAPS
from .folder import job_folder
from .summary import Summary

SCENE = "result.blend"


def waiting(out: Path) -> Path:
    """Where a result is until its scene has been saved too."""
    return job_folder(out) / "undelivered"


def newest_result(out: Path) -> Path:
    return waiting(out) if (waiting(out) / "report.json").is_file() else out


def deliver(out: Path) -> None:
    if waiting(out).is_dir():
        waiting(out).rename(_moving(out))
    finish_delivery(out)


def finish_delivery(out: Path) -> None:
    """If one was cut short."""
    if _moving(out).is_dir():
        Ledger(out).accept(_moving(out))


def map_patterns(job: Job) -> list[str]:
    """Regular expressions for the names of the maps that solving this job may write."""
    settings = job.settings
    names = settings.materials or list({material.name for material in job.scene.materials})
    maps = (*MAPS, *settings.maps, "confidence", *["metallic"] * ("auto" in settings.solve))
    stem, tile = rf"{any_of(file_stems(names))}(_\d+)?", r"(\.<UDIM>|\.\d+)?"
    as_png = maps if settings.storage == "png" else ["albedo"]
    patterns = [rf"{stem}_{any_of(maps)}{tile}\.exr", rf"{stem}_{any_of(as_png)}{tile}\.png"]
    return patterns + [r"world\.exr"] * ("light" in settings.solve)


def result_patterns(job: Job) -> list[str]:
    meshes = any_of(file_stems([mesh.name for mesh in job.scene.meshes]))
    shapes = [rf"{meshes}_shape\.npy"] * ("shape" in job.settings.solve)
    return [*map_patterns(job), *shapes, r"report\.(html|json)"]


def check_room(out: Path, patterns: list[str]) -> None:
    """Refuse if files of these names must not be replaced.

    A result without a ledger, such as one that was copied, is not refused but moved aside whole.
    """
    ledger = Ledger(out)
    if "report.json" not in ledger.digests:
        with suppress(InputError):
            Summary.read(out)
            return
    ledger.check(patterns)


def _moving(out: Path) -> Path:
    return job_folder(out) / "delivering"
