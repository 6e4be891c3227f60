"""From a preview's numbers to colours, and to the legend that explains them."""

from dataclasses import dataclass

import numpy as np

from ...dppt_addon.model.result import GRADIENT_CHANNELS
from ...dppt_addon.model.scene import Array, Camera, Filter, Layers
from ...dppt_addon.photos import pictures
from ...dppt_addon.photos.pictures import RISING, SIGNED, on_scale
from ...dppt_addon.sensor.analyzer import analyzed, filter_rows, image_slopes

_RAMP = np.linspace(0, 1, 128)[None]


@dataclass(frozen=True, eq=False)
class Legend:
    title: str
    colors: Array | None = None
    labels: tuple[str, ...] = ()


Painting = dict[str, tuple[Array, Array]]
"""For each material: sRGB bytes, and where they are to be drawn."""


def paint_surfaces(
    layers: Layers, reference: Layers, mode: str, channel: str, analyzer: Filter
) -> tuple[Painting, Legend] | None:
    """None if the layers cannot show this mode."""
    index, name = (
        GRADIENT_CHANNELS.index(channel),
        channel.lower().replace(" x", " X").replace(" y", " Y"),
    )
    if all("stokes gradients" in own for own in layers.values()):
        return _sensitivity(layers, index, name, analyzer) if mode == "GRADIENT" else None
    seen = {material: np.isfinite(own["residual"][..., 0]) for material, own in layers.items()}
    if mode == "GRADIENT":
        scale = _usual([own["gradient"][..., index] for own in reference.values()])
        values = {m: 0.5 + own["gradient"][..., index] / (2 * scale) for m, own in layers.items()}
        colors, words = SIGNED, (f"Gradient of the error by {name}", ("Too low", "0", "Too high"))
    elif mode == "CONFIDENCE":
        values = {m: own["confidence"][..., min(index, 2)] for m, own in layers.items()}
        colors, words = RISING, (f"Confidence in {name.split()[0]}", ("Unknown", "", "Certain"))
    else:
        residuals = {m: own["residual"][..., 0].clip(1e-6) for m, own in layers.items()}
        values = {m: 0.5 + np.log10(residual / 0.05) / 2 for m, residual in residuals.items()}
        colors, words = RISING, ("Difference from the photos", ("0.5%", "5%", "50%"))
    painting = {m: (on_scale(values[m], colors), seen[m]) for m in layers}
    return painting, Legend(words[0], on_scale(_RAMP, colors), words[1])


def paint_view(stokes: Array, mode: str, camera: Camera) -> tuple[Array, Legend]:
    if mode == "DEGREE":
        degree = np.sqrt(pictures.degree_of_polarization(stokes))
        legend = Legend("Degree of polarization", on_scale(_RAMP, RISING), ("0", "25%", "100%"))
        return on_scale(degree, RISING), legend
    if mode == "ANGLE":
        colors = pictures.as_bytes(pictures.hues(_RAMP * np.pi))
        return pictures.angle_picture(stokes), Legend(
            "Angle of polarization", colors, ("0°", "90°", "180°")
        )
    slopes = image_slopes(camera, (stokes.shape[2], stokes.shape[1]))
    photo = analyzed(filter_rows(camera.filter, *slopes), stokes)
    # One scale for all analyzers, so that they can be compared.
    if mode == "DERIVATIVE":
        scale = _usual([np.abs(stokes[:, ::4, ::4]).sum(axis=0).mean(axis=-1)])
        words = f"Change, {_described(camera.filter)}", ("Darkens", "0", "Brightens")
        colors = on_scale(0.5 + photo.mean(axis=-1) / scale, SIGNED)
        return colors, Legend(words[0], on_scale(_RAMP, SIGNED), words[1])
    gain = 1.4 / _usual([stokes[0, ::4, ::4].max(axis=-1)])
    return (photo * gain).clip(0, 1), Legend(f"{camera.name}, {_described(camera.filter)}")


def _sensitivity(
    layers: Layers, index: int, name: str, analyzer: Filter
) -> tuple[Painting, Legend]:
    stacks = {m: own["stokes gradients"][..., index, None] for m, own in layers.items()}
    # One scale for all analyzers, so that they can be compared.
    scale = _usual([np.abs(stack).sum(axis=0) / 2 for stack in stacks.values()])
    row = filter_rows(analyzer, *np.zeros((2, 1, 1)))
    painting = {
        m: (
            on_scale(0.5 + analyzed(row, stack)[..., 0] / (2 * scale), SIGNED),
            stack.any(axis=0)[..., 0],
        )
        for m, stack in stacks.items()
    }
    title = f"More {name}, {_described(analyzer)}"
    return painting, Legend(title, on_scale(_RAMP, SIGNED), ("Darkens", "0", "Brightens"))


def _described(analyzer: Filter) -> str:
    if analyzer.kind == "LINEAR":
        return f"analyzer at {round(np.degrees(analyzer.angle)) % 180}°"
    return "no analyzer" if analyzer.kind == "NONE" else analyzer.kind.lower().replace("_", " ")


def _usual(images: list[Array]) -> float:
    """A size that only the largest few values exceed."""
    sizes = np.abs(np.concatenate([image.ravel()[::5] for image in images]))
    return float(np.percentile(sizes[sizes > 0], 95)) if sizes.any() else 1.0
