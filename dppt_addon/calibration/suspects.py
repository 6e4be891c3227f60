"""What may be wrong with a job, in groups of numbers that are corrected or left together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..model.calibration import AMBIENCE, Key, Quantity
from ..model.job import Job
from ..model.shots import Shot

MOST_UNASKED = 4
"""Each lamp of a view, and each sheet, costs a render. More are told apart only on request."""
Direction = dict[Key, float]


@dataclass(frozen=True, eq=False)
class Suspect:
    name: str
    directions: Sequence[Direction]
    spread: float
    """How far off each may be, before any photo is seen."""
    negligible: float
    """A correction that stays below this is not made."""
    positive: bool = False
    subtle: bool = False
    """Whether its effect is so slight that a first estimate's errors would be mistaken for it."""
    evidence: float = 3.0
    """The standard deviations that convict it, beyond what noise gives so many numbers."""


def suspects(job: Job, brightness: float, guessed: bool) -> list[Suspect]:
    """Where two explain the photos equally well, the earlier is believed."""
    solve = set(job.settings.solve)
    parts = {
        "light": _lights(job, brightness, guessed),
        "exposure": _exposures(job, guessed),
        "polarizer": _filters(job),
    }
    found = [
        replace(one, negligible=0) if name in solve else one
        for name, own in parts.items()
        if solve & {name, "auto"}
        for one in own
        if one.directions
    ]
    # A stronger light could stand in for a higher specular level, unless a patch tells them apart.
    unsure = "specular" in solve and "albedo" in solve and not job.scene.patches
    return [one for one in found if not (unsure and one.name == "power")]


def sources(job: Job) -> list[str]:
    lamps = dict.fromkeys(lamp.name for shot in job.shots for lamp in shot.lamps)
    return [*lamps, *[AMBIENCE] * job.scene.glows]


def tells_lamps_apart(job: Job) -> bool:
    return "light" in job.settings.solve or all(len(s.lamps) <= MOST_UNASKED for s in job.shots)


def brighter(job: Job) -> Direction:
    """What makes every render brighter: the lights if they may change, else the exposures."""
    if {"light", "auto"} & set(job.settings.solve):
        return _gain(sources(job), (1, 1, 1))
    return {Key("exposure", index): 1.0 for index in range(len(job.shots))}


def _power(job: Job, guessed: bool) -> Suspect:
    """Few know their flash's watts, and a guess at them gets no benefit of the doubt at all."""
    if guessed:
        return Suspect("power", [brighter(job)], 1.0, 0, evidence=0)
    return Suspect("power", [brighter(job)], 2.5, 0.02, evidence=2)


def _lights(job: Job, brightness: float, guessed: bool) -> Iterator[Suspect]:
    everything, tints = sources(job), ((1, -0.5, -0.5), (0, 0.87, -0.87))
    lamps = [name for name in everything if name != AMBIENCE]
    yield _power(job, guessed)
    yield Suspect("colour", [_gain(everything, tint) for tint in tints], 0.4, 0.015)
    if lamps and AMBIENCE in everything:
        yield Suspect("world", [_gain([AMBIENCE], unit) for unit in np.eye(3)], 1.5, 0.05)
    if len(lamps) > 1 and tells_lamps_apart(job):
        yield Suspect("each power", _centred([_gain([n], (1, 1, 1)) for n in lamps]), 1.0, 0.015)
        colours = [one for tint in tints for one in _centred([_gain([n], tint) for n in lamps])]
        yield Suspect("each colour", colours, 0.2, 0.015, subtle=True)
    stray = [{Key("stray", "", channel): 1.0} for channel in range(3)]
    yield Suspect("stray", stray, 2 * brightness, 0.02 * brightness, positive=True)
    if "light" in job.settings.solve:
        flashes = {a.name for shot in job.shots for a in shot.lamps if a.camera and a.kind != "SUN"}
        offsets = [
            {Key("offset", name, axis): 1.0} for name in sorted(flashes) for axis in range(3)
        ]
        yield Suspect("offset", offsets, reach(job) / 10, 0)


def _exposures(job: Job, guessed: bool) -> Iterator[Suspect]:
    if not {"light", "auto"} & set(job.settings.solve):
        yield _power(job, guessed)
    each = [{Key("exposure", index): 1.0} for index in range(len(job.shots))]
    yield Suspect("exposures", _centred(each), 0.5, 0.01)


def _filters(job: Job) -> Iterator[Suspect]:
    asked = "polarizer" in job.settings.solve
    spread, degree = 0.8 if asked else 0.2, np.radians(1)
    analyzed = [index for index, shot in enumerate(job.shots) if _has_dial(shot)]
    yield Suspect("analyzer", [_all("analyzer", analyzed)] * bool(analyzed), spread, 0.5 * degree)
    polarized = {a.name for shot in job.shots for a in shot.lamps if a.filter.kind == "LINEAR"}
    if tells_lamps_apart(job) or asked:
        each = [_all("polarizer", [name]) for name in sorted(polarized)]
        yield Suspect("polarizers", each, spread, degree, subtle=not asked)
    sheets = sorted({s.name for s in job.scene.sheets if s.filter.kind in ("LINEAR", "RETARDER")})
    for name in sheets if asked or len(sheets) <= MOST_UNASKED else ():
        yield Suspect(f"sheet {name}", [_all("sheet", [name])], spread, degree)
    real = "auto" in job.settings.solve
    if real and any(shot.camera.filter.kind not in ("NONE", "RETARDER") for shot in job.shots):
        yield Suspect("leak", [_all("leak", [""])], 0.03, 0.002, positive=True, subtle=True)
    if asked:
        names = dict.fromkeys(job.shots[index].camera.name for index in analyzed)
        cameras = [[k for k in analyzed if job.shots[k].camera.name == name] for name in names]
        yield Suspect(
            "each camera", _centred([_all("analyzer", own) for own in cameras]), spread, 0
        )
    each = _centred([_all("analyzer", [index]) for index in analyzed if real])
    yield Suspect("each analyzer", each, 3 * degree, degree, subtle=True)


def reach(job: Job) -> float:
    """About how far the cameras are from what they show."""
    centre = np.median([mesh.vertices.mean(axis=0) for mesh in job.scene.meshes], axis=0)
    return float(np.median([np.linalg.norm(s.camera.pose[:3, 3] - centre) for s in job.shots]))


def _has_dial(shot: Shot) -> bool:
    return shot.camera.filter.kind == "LINEAR" and not shot.sensor


def _all(quantity: Quantity, owners: Sequence[str | int]) -> Direction:
    return {Key(quantity, owner): 1.0 for owner in owners}


def _gain(owners: Sequence[str], color: Sequence[float]) -> Direction:
    return {Key("gain", owner, c): float(x) for owner in owners for c, x in enumerate(color)}


def _centred(directions: list[Direction]) -> list[Direction]:
    """Combinations that leave the mean alone, which is another suspect's."""
    if len(directions) < 2:
        return []
    mixes = np.linalg.svd(np.ones((1, len(directions))))[2][1:]
    return [
        {
            key: share * x
            for share, own in zip(mix, directions, strict=True)
            for key, x in own.items()
        }
        for mix in mixes.tolist()
    ]
