"""The flaws of a real shoot, one function each. None uses a formula that the solver has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import sets
from PIL import Image

from dppt.dppt_addon.capture.poses import moved_shot, rigid
from dppt.dppt_addon.model.scene import Array, Lamp, Scene, World
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import read_image, write_image
from dppt.dppt_addon.tracing.deformable import DeformableMesh

Random = np.random.Generator
CLIPPED = 0.0005
"""The share of the values that an 8-bit file clips."""
APERTURE = 14
"""The radius of an open lens, in pixels at the object."""
WEAK = 2.5
"""How many times too weak the flash is stated."""


@dataclass(frozen=True, eq=False)
class Shoot:
    scene: Scene
    shots: list[Shot]
    side: int

    @property
    def pixel(self) -> float:
        """At the origin, where the object is."""
        camera = self.shots[0].camera
        return float(camera.span * np.linalg.norm(camera.pose[:3, 3]) / self.side)

    def each(self, change: Callable[[Shot], Shot]) -> "Shoot":
        return replace(self, shots=list(map(change, self.shots)))

    def lamps(self, change: Callable[[Shot, Lamp], Lamp]) -> "Shoot":
        return self.each(lambda s: replace(s, lamps=tuple(change(s, a) for a in s.lamps)))


def mesh(shoot: Shoot, random: Random) -> Shoot:
    """Round dents and bumps, 1.2 pixels deep as a rule."""
    surface = DeformableMesh(shoot.scene.meshes, [0])
    points = surface.start
    centres = points[random.integers(len(points), size=60)]
    radii, signs = random.uniform(0.12, 0.3, len(centres)), random.choice((-1, 1), len(centres))
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    height = (1 + np.square(distances / radii)) ** -3 @ signs
    height = (height - height.mean()) / height.std() * 1.2 * shoot.pixel
    outward = points / np.linalg.norm(points, axis=1, keepdims=True)
    meshes = surface.moved(points + height[:, None] * outward)
    return replace(shoot, scene=replace(shoot.scene, meshes=meshes))


def cameras(shoot: Shoot, random: Random) -> Shoot:
    """Each photo was taken by hand, about a pixel off, and the focal length is 1% off."""
    errors = random.normal(size=(len(shoot.shots), 6)) * shoot.pixel * (0.2, 0.2, 0.5, 0.8, 0.8, 2)
    motions = iter(errors - errors.mean(axis=0))
    longer = shoot.each(lambda s: replace(s, camera=replace(s.camera, span=s.camera.span / 1.01)))
    return longer.each(lambda shot: moved_shot(shot, rigid(next(motions))))


def flash(shoot: Shoot, random: Random) -> Shoot:
    """Nobody measured its place or its power."""

    def guessed(shot: Shot, lamp: Lamp) -> Lamp:
        red, green, blue = (part / WEAK for part in lamp.power)
        return replace(lamp, pose=shot.camera.pose, power=(red, green, blue))

    return shoot.lamps(guessed)


def lamps(shoot: Shoot, random: Random) -> Shoot:
    """Each was placed by eye: 10° off in direction, and 15% in distance."""
    places: dict[str, Array] = {}
    for lamp in (lamp for shot in shoot.shots for lamp in shot.lamps if lamp.name not in places):
        axis = np.cross(lamp.pose[:3, 3], random.normal(size=3))
        pose = rigid([*axis / np.linalg.norm(axis) * np.radians(10), 0, 0, 0]) @ lamp.pose
        pose[:3, 3] *= 1 + 0.15 * (-1) ** len(places)
        places[lamp.name] = pose
    return shoot.lamps(lambda _, lamp: replace(lamp, pose=places[lamp.name]))


def window(shoot: Shoot, random: Random) -> Shoot:
    """Daylight from one side, which the scene lacks. This changes what is photographed."""
    radiance = np.full((16, 32, 3), 0.004, np.float32)
    radiance[4:8, 6:11] = 0.45, 0.55, 0.7
    return replace(shoot, scene=replace(shoot.scene, world=World(radiance)))


def ring(shoot: Shoot) -> list[Shoot]:
    """A flash of eight diodes around the lens. The photos are the mean of these shoots'."""

    def diode(shot: Shot, lamp: Lamp, at: complex) -> Lamp:
        return replace(lamp, pose=lamp.pose @ rigid([0, 0, 0, at.real, at.imag, 0]))

    places = 0.4 * np.exp(np.arange(8) * np.pi / 4 * 1j)
    return [shoot.lamps(partial(diode, at=at)) for at in places]


def defocus(shoot: Shoot) -> list[Shoot]:
    """Pinholes over a hexagonal aperture, focused at 4/5 of the way to the origin."""

    def pinhole(shot: Shot, at: complex) -> Shot:
        eye = shot.camera
        shift = -at / (0.8 * float(np.linalg.norm(eye.pose[:3, 3])) * eye.span)
        pose = eye.pose @ rigid([0, 0, 0, at.real, at.imag, 0])
        return replace(shot, camera=replace(eye, pose=pose, shift=(shift.real, shift.imag)))

    corners = APERTURE * shoot.pixel * np.exp(np.arange(6) * np.pi / 3 * 1j)
    places = [0j, *corners / 2, *corners, *(corners + np.roll(corners, 1)) / 2]
    return [shoot.each(partial(pinhole, at=at)) for at in places]


def vignette(image: Array, random: Random) -> Array:
    """The fourth power of a cosine, about a point a little off the middle."""
    y, x = (
        (k + 0.5 - k.size / 2) / max(image.shape) for k in np.indices(image.shape[:2], sparse=True)
    )
    return np.asarray(image * np.cos(0.8 * np.hypot(x - 0.02, y + 0.03))[..., None] ** 4)


def blur(image: Array, random: Random) -> Array:
    """Out of focus, by a disc with a radius of 1 to 2 pixels."""
    radius = random.uniform(1, 2)
    return _convolved(image, lambda distance: (radius + 0.5 - distance).clip(0, 1))


def veil(image: Array, random: Random) -> Array:
    """4% of the light is scattered, by a power law."""
    scattered = _convolved(image, lambda distance: (1 + (15 * distance / len(image)) ** 2) ** -1.5)
    return np.asarray(0.96 * image + 0.04 * scattered)


def tone(linear: Array) -> Array:
    """A film's curve, of Hill's form, in 8 bits."""
    lifted = linear.clip(0, 1) ** 0.72
    return np.asarray(255 * 1.55 * lifted / (lifted + 0.55) + 0.5, np.uint8)


OF_THE_SCENE = {one.__name__: one for one in (mesh, cameras, flash, lamps)}
OF_THE_PHOTOS = {one.__name__: one for one in (vignette, blur, veil)}
FIELD = ("mesh", "cameras", "flash", "vignette", "blur", "veil")
"""All that a careful shooter of RAW files still has."""


def spoiled(true: Shoot, names: Iterable[str], folder: Path, seed: int = 0) -> Shoot:
    """The shoot as it is stated, with photos of it as it was. "jpeg" goes with "tone"."""
    names, random = list(names), np.random.default_rng(seed)
    actual = window(true, random) if "window" in names else true
    paths = 32 if actual is true else 256
    parts = ring(actual) if "ring" in names else defocus(actual) if "defocus" in names else [actual]
    taken = (
        sets.photographed(part.scene, part.shots, folder, true.side, max(paths // len(parts), 8))
        for part in parts
    )
    images = np.mean([[read_image(shot.photo)[0] for shot in own] for own in taken], axis=0)
    shots = [replace(shot, photo=folder / f"{k}.exr") for k, shot in enumerate(true.shots)]
    white = float(np.quantile(images, 1 - CLIPPED))
    for index, (shot, image) in enumerate(zip(shots, images, strict=True)):
        for change in (change for name, change in OF_THE_PHOTOS.items() if name in names):
            image = change(image, random)
        if "tone" in names:
            path = shot.photo.with_suffix(".jpg" if "jpeg" in names else ".png")
            Image.fromarray(tone(image / white)).save(path, quality=92)
            shots[index] = replace(shot, photo=path, exposure=-float(np.log2(white)))
        else:
            write_image(shot.photo, np.asarray(image, np.float32))
    stated = replace(true, shots=shots)
    for flaw in (flaw for name, flaw in OF_THE_SCENE.items() if name in names):
        stated = flaw(stated, random)
    return stated


def _convolved(image: Array, profile: Callable[[Array], Array]) -> Array:
    side = len(image)
    offsets = np.fft.fftfreq(2 * side, 1 / (2 * side))
    kernel = profile(np.hypot(*np.meshgrid(offsets, offsets)))
    spectrum = np.fft.rfft2(image, kernel.shape, axes=(0, 1))
    spectrum *= np.fft.rfft2(kernel / kernel.sum())[..., None]
    return np.fft.irfft2(spectrum, axes=(0, 1))[:side, :side]
