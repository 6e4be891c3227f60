"""Jobs that are too large to fit at once, and memory that runs out."""

import numpy as np
import pytest
import sets
from captures import TILE, assert_recovered, capture, from_grey, solved, under_lamps

from dppt.dppt_addon.inverse import plan as survey
from dppt.dppt_addon.inverse.detail import windows
from dppt.dppt_addon.model import settings
from dppt.dppt_addon.model.settings import Effort
from dppt.dppt_addon.tracing.allotment import AdaptiveRenderer
from dppt.dppt_addon.tracing.budget import budget


@pytest.fixture(scope="module")
def detailed(tmp_path_factory):
    scene, shots = sets.bust(96)
    return scene, sets.photographed(scene, shots, tmp_path_factory.mktemp("detailed"), 128, 16)


@pytest.mark.parametrize(("steps", "most"), [(0, 0.3), (8, 0.25)])
def test_windows_add_the_detail_that_the_whole_lacks_and_leave_no_seams(
    detailed, monkeypatch, steps, most
):
    monkeypatch.setattr(windows, "SIDE", 40)
    monkeypatch.setitem(settings.EFFORTS, "draft", Effort(1, 4096, 2500, 4, 15, 12, steps))
    scene, shots = detailed
    maps = solved(from_grey(scene), shots, size=96, quality="draft").maps["Target"]
    truth = scene.materials[0].albedo.pixels
    error = np.square(maps["albedo"] - truth)[12:-12].mean(axis=(0, 2)) ** 0.5
    coarse = truth.reshape(32, 3, 32, 3, 3).mean(axis=(1, 3)).repeat(3, 0).repeat(3, 1)
    print(error.mean(), np.square(coarse - truth)[12:-12].mean() ** 0.5)
    assert error.mean() < most * np.square(coarse - truth)[12:-12].mean() ** 0.5
    assert error[[0, 39, 40, 79, 80, 95]].mean() < 1.2 * error.mean()
    assert np.median(maps["confidence"][..., 0]) > 0.5


def test_maps_far_finer_than_the_photos_are_interpolated(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_TEXELS", 64**2)
    result = solved(
        from_grey(TILE), capture(tmp_path, TILE, under_lamps()), size=512, quality="draft"
    )
    maps = result.maps["Target"]
    assert {pixels.shape[:2] for pixels in maps.values()} == {(512, 512)}
    assert_recovered({name: pixels[16::32, 16::32] for name, pixels in maps.items()}, 4)
    assert maps["confidence"].max() < 0.1


def test_running_out_of_memory_shrinks_the_batches_and_goes_on(tmp_path, monkeypatch):
    shots, render, widths = capture(tmp_path, TILE, under_lamps()), AdaptiveRenderer.render, []

    def hungry(self, *more):
        widths.append(len(self._pixels.view))
        if len(widths) > 10 and widths[-1] > 5000:
            raise RuntimeError("jit_malloc(): out of memory! Could not allocate 1 bytes.")
        return render(self, *more)

    monkeypatch.setattr(AdaptiveRenderer, "render", hungry)
    monkeypatch.setattr(budget(), "lanes", 2**17)
    assert_recovered(solved(from_grey(TILE), shots).maps["Target"])
    assert widths[0] > 5000 > widths[-1]
