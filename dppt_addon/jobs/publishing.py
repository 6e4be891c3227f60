"""A result's files. They take the place of earlier ones only once all have been written."""

import tempfile
import time
from pathlib import Path

from ..inverse.corrections import findings
from ..model.result import Result
from .outputs import write_maps, write_shapes, write_world
from .report import write_report
from .summary import Summary


def publish(result: Result, device: str, began: float, out: Path, scratch: Path) -> Summary:
    """`scratch` is on the same disk as `out`."""
    with tempfile.TemporaryDirectory(prefix="result-", dir=scratch) as folder:
        summary = _write(result, device, began, Path(folder))
        for path in sorted(Path(folder).iterdir(), key=lambda path: path.name == "report.json"):
            path.replace(out / path.name)
    return summary


def _write(result: Result, device: str, began: float, folder: Path) -> Summary:
    scene, storage = result.job.scene, result.job.settings.storage
    files = write_maps(result.maps, scene, folder, ".exr")
    if storage == "png":
        files = write_maps(result.maps, scene, folder, ".png")
    summary = Summary(
        device=device,
        seconds=round(time.time() - began, 2),
        warnings=[*scene.warnings, *result.warnings],
        materials=files,
        uv_maps={m.name: m.uv_map for m in scene.materials if m.name in files},
        solved=list(result.solved),
        storage=storage,
        converged=result.converged,
        error=result.errors[-1][1] if result.errors else None,
        tiles={
            name: sorted({m.tile for m in scene.materials if m.name == name})
            for name in {m.name for m in scene.materials if m.tile and m.name in files}
        },
        shapes=write_shapes(result.shapes, folder),
        world=write_world(result.calibration.world, folder),
        **findings(result),
    )
    write_report(folder / "report.html", result, summary)
    summary.write(folder)
    return summary
