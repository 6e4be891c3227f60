"""What a calibration found, as numbers for scripts and as sentences for people."""

import math
from typing import Any

import numpy as np

from ..model.calibration import AMBIENCE, Calibration
from ..model.color import LUMINANCE
from ..model.job import Job
from ..model.result import Result
from ..model.scene import Filter
from ..model.shots import Shot


def findings(result: Result) -> dict[str, Any]:
    """Fields of the `Summary`."""
    given, calibration = result.job, result.calibration
    job = calibration.applied(given)
    lamps = {lamp.name: lamp for shot in job.shots for lamp in shot.lamps}
    solves_angles = bool({"auto", "polarizer"} & set(job.settings.solve))
    angles, turns = _angles(job, calibration) if solves_angles else ({}, {})
    cameras = {shot.camera.name: shot.camera.filter.leak for shot in job.shots}
    return {
        "findings": _sentences(job, calibration, turns) if job.settings.calibrates else [],
        "filters": angles,
        "turns": turns,
        "leaks": cameras if calibration.of("leak") else {},
        "lights": {
            name: {
                "power": list(lamp.power),
                "gain": list(calibration.scaled((1, 1, 1), name)),
                "offset": list(calibration.vector("offset", name)),
            }
            for name, lamp in lamps.items()
        },
        "ambient_gain": list(job.scene.ambience.gain),
        "stray_light": list(job.scene.ambience.stray),
        "shots": [
            _shot(shot, calibration.of("exposure", index), misfit)
            for index, (shot, misfit) in enumerate(zip(job.shots, result.misfits, strict=True))
        ],
    }


def _degrees(optic: Filter) -> float | None:
    return math.degrees(optic.angle) if optic.kind in ("LINEAR", "RETARDER") else None


def _shot(shot: Shot, brightening: float, misfit: float) -> dict[str, Any]:
    return {
        "photo": shot.photo.name,
        "camera": shot.camera.name,
        "exposure": shot.exposure,
        "exposure_correction": brightening / math.log(2),
        "analyzer": None if shot.sensor else _degrees(shot.camera.filter),
        "light_polarizer": _degrees(shot.lamps[0].filter) if shot.lamps else None,
        "misfit": None if math.isnan(misfit) else round(misfit, 4),
    }


def _angles(job: Job, calibration: Calibration) -> tuple[dict[str, float], dict[str, float]]:
    """The summary's `filters` and `turns`."""
    uses = [(s.name, s.filter, calibration.of("sheet", s.name)) for s in job.scene.sheets]
    for index, shot in enumerate(job.shots):
        uses += [(a.name, a.filter, calibration.of("polarizer", a.name)) for a in shot.lamps]
        if not shot.sensor:
            uses.append((shot.camera.name, shot.camera.filter, calibration.of("analyzer", index)))
    by_name: dict[str, list[tuple[float, float]]] = {}
    for name, optic, turn in uses:
        if (angle := _degrees(optic)) is not None:
            by_name.setdefault(name, []).append((angle, math.degrees(turn)))
    angles, turns = {}, {}
    for name, own in by_name.items():
        solved, added = np.array(own).T
        turns[name] = float(added.mean())
        angles[name] = float(solved.mean()) if np.ptp(solved - added) < 1e-3 else turns[name]
    return angles, turns


def _sentences(job: Job, calibration: Calibration, turns: dict[str, float]) -> list[str]:
    found = []
    lamps = {lamp.name: lamp for shot in job.shots for lamp in shot.lamps}
    for name in (*lamps, *[AMBIENCE] * (job.scene.glows and not calibration.world)):
        gain = np.array(calibration.scaled((1, 1, 1), name))
        who, strength = f'The light "{name}"' if name else "The ambient light", gain @ LUMINANCE
        if np.ptp(gain) > 1e-6:
            tint = ", ".join(f"{part:.2f}" for part in gain / gain.max())
            found.append(f"{who} has {tint} times the scene's red, green and blue.")
        if abs(strength - 1) > 0.005:
            found.append(f"{who} is {strength:.3g} times as strong as the scene had it.")
        if any(offset := calibration.vector("offset", name)):
            found.append(
                f"{who} is off by ({', '.join(f'{x:.3g}' for x in offset)}) along its axes."
            )
    if calibration.world is not None:
        found.append("The world was given an image, which holds all of the ambient light.")
    stops = np.array([calibration.of("exposure", k) for k in range(len(job.shots))]) / math.log(2)
    if stops.any():
        found.append(f"Exposures were corrected by {stops.min():+.2f} to {stops.max():+.2f} stops.")
    dials = [
        math.degrees(x) for key, x in calibration.changes.items() if key.quantity == "analyzer"
    ]
    if dials:
        varying = f", give or take {np.std(dials):.1f}°" if np.std(dials) > 0.05 else ""
        found.append(f"The analyzer is turned by {np.mean(dials):+.1f}°{varying}.")
    cameras = {shot.camera.name for shot in job.shots}
    found += [
        f'The filter of "{name}" is turned by {turn:+.1f}°.'
        for name, turn in turns.items()
        if turn and name not in cameras
    ]
    if calibration.of("leak"):
        found.append(f"The filters leak {calibration.of('leak'):.1%} of what they should block.")
    if any(stray := calibration.vector("stray")) and not calibration.world:
        found.append(f"Stray light has a radiance of {np.dot(stray, LUMINANCE):.3g}.")
    return found or ["The photos agree with the scene's lights, exposures and filters."]
