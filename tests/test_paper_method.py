"""The benchmarks' baseline, which would make any speed-up if it were wrong."""

from dataclasses import replace

import drjit as dr
import numpy as np
import pytest
import sets
from models import blocks, material, traced
from paper_method import PaperMethod, polarized


@pytest.mark.parametrize("build", [sets.bust, sets.living_room])
def test_it_renders_what_the_add_on_does(build):
    scene, shots = build(16)
    with polarized():
        method = PaperMethod(scene, shots, (32, 32), 16, 4)
        theirs = [blocks(method.photo(one, 512), 8) for one in shots[:2]]
    for one, photo in zip(shots, theirs, strict=False):
        ours = blocks(traced(scene, one, (32, 32), 512, 4)[1], 8)
        assert np.abs(photo - ours).mean() < 0.05 * ours.mean()  # The materials differ a little.


def test_its_gradient_agrees_with_finite_differences():
    scene, (one, *_) = sets.living_room(8)
    (floor, wall), black = scene.materials, np.zeros((16, 16, 3), np.float32)

    def method(albedo):
        own = replace(floor, albedo=material(albedo=albedo).albedo)
        return PaperMethod(replace(scene, materials=(own, wall)), [one], (16, 16), 8, 5)

    with polarized():
        below, above = (np.square(method(a).photo(one, 1024)).sum() / 2 for a in (0.45, 0.55))
        here = method(0.5)
        dr.enable_grad(maps := dr.copy(here.maps.tensor()))
        here.maps.set_tensor(maps)
        here.backpropagate(one, black, 1024)
        gradient = np.array(dr.grad(maps))[..., :3].sum()
    assert gradient == pytest.approx((above - below) / 0.1, rel=0.05)
