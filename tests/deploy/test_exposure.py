"""Relative intensities: the same answer whatever the gain, the offset and the stray pixels."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from fixtures import cells, run_folders, save, write_cells
from PIL import Image

from morphoscale import models, nn
from morphoscale.deploy import load_run
from morphoscale.functional import discrete_gaussian
from morphoscale.models.exposure import Exposure


def scene(height=90, width=300, noise=0.01):
    image = noise * torch.randn(1, 1, height, width)
    image[..., 20:50, 30:70] += 1
    return image


@pytest.mark.parametrize(("gain", "offset"), [(0.25, 0), (4000, 1000), (1e-6, -1e-5), (3e4, -5e4)])
@pytest.mark.parametrize("noise", [0, 0.01, 1])
def test_gain_and_offset_change_nothing(gain, offset, noise):
    image, exposure = scene(noise=noise), Exposure(0.1)
    torch.testing.assert_close(exposure(image * gain + offset), exposure(image), atol=2e-3, rtol=0)


@pytest.mark.parametrize("stray", [300.0, -300.0, torch.nan])
def test_stray_pixels_take_after_their_neighbours(stray):
    image = scene()
    damaged = image.clone()
    damaged[0, 0, [0, 30, 70, 70, 89], [0, 50, 100, 101, 200]] = stray
    assert (Exposure()(damaged) - Exposure()(image)).abs().max() < 0.05


@pytest.mark.parametrize("fill", [-500, -0.6, 40])
def test_a_border_or_a_scale_bar_does_not_set_the_range(fill):
    image = scene()
    framed = image.clone()
    framed[..., -6:, :] = fill
    assert (Exposure()(framed) - Exposure()(image))[..., :-6, :].abs().max() < 0.01


def test_rare_and_thin_objects_set_the_range():
    image = 0.01 * torch.randn(2, 1, 256, 256)
    image[0, 0, 100:105, 100:105] += 1
    image[1, 0, 100, 20:200] += 1
    assert Exposure().measure(image).span.flatten().tolist() == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("field", "ground"),
    [
        (lambda: torch.randn(1, 1, 99, 99), 0.05),
        (lambda: torch.randn(1, 1, 99, 99), 0.9),
        (lambda: discrete_gaussian(torch.randn(1, 1, 99, 99), 2), 0.1),
        (lambda: torch.poisson(torch.full((1, 1, 99, 99), 0.05)), 0.05),
        (lambda: torch.full((1, 1, 99, 99), 7.0), 0.9),
        (lambda: torch.full((1, 1, 99, 99), torch.nan), 0.3),
        (lambda: torch.ones(1, 1, 1, 1), 0.3),
    ],
)
def test_an_empty_field_stays_at_the_level_of_the_ground(field, ground):
    exposed = Exposure(ground)(field())
    assert abs(exposed.mean() - ground) < 0.06 and exposed.std(correction=0) < 0.08


def test_colours_share_a_window_and_other_channels_do_not():
    image = scene(noise=0) * torch.tensor([1, 0.5, 0.25])[:, None, None]
    assert Exposure(is_joint=True)(image)[0, :, 30, 40].tolist() == [1, 0.5, 0.25]
    assert Exposure()(image)[0, :, 30, 40].tolist() == [1, 1, 1]


@pytest.mark.parametrize("lifting", [nn.IdentityLifting(1), nn.DilationLifting(2)])
def test_tiled_equals_untiled(lifting):
    network = models.DenseNetwork(lifting, [nn.ScaleCorrelation(1, 2)])
    predictor = models.Predictor(network, [0], [1], Exposure(0.1)).eval()
    image = scene()
    image[torch.rand(image.shape) < 0.01] = 99
    image[torch.rand(image.shape) < 0.05] = torch.nan
    with torch.no_grad():
        whole, pieces = predictor(image), list(predictor.tiles(image, tile=16))
    assert len(pieces) > 4
    for (rows, columns), piece in pieces:
        torch.testing.assert_close(piece, whole[:, :, rows, columns])


@pytest.mark.parametrize("polarity", ["bright", "dark"])
def test_a_folders_model_holds_at_any_exposure(cli, polarity):
    def twelve_bit(image):
        return (image if polarity == "bright" else 255 - image).astype(np.uint16) * 16

    write_cells(Path("cells"), 10, save_image=lambda path, x: save(path, twelve_bit(x)))
    cli("train", "data=folder", "data.root=cells", "model=cnn", "budget=smoke", "recipe.steps=80")
    image, mask = cells(99)
    same = twelve_bit(image)
    hot, gaps = same.copy(), same.astype(np.float32)
    hot[[0, 20], [0, 33]], gaps[-1] = 65535, -9999
    Path("new").mkdir()
    forms = {
        "same": same,
        "quarter": same // 4,
        "offset": same * 4 + 1400,
        "8 bits": (same // 16).astype(np.uint8),
        "float": same / 4095,
        "hot": hot,
        "gaps": gaps,
        "empty": np.random.default_rng(0).normal(640, 128, (64, 64)).astype(np.uint16),
    }
    for name, pixels in forms.items():
        tifffile.imwrite(f"new/{name}.tif", pixels)
    [run] = run_folders()
    assert not cli("predict", f"run={run}", "input=new", "output=out").err
    found = {name: np.asarray(Image.open(f"out/{name}.png")) for name in forms}
    assert not found.pop("empty").any() and (found["same"] == mask).mean() > 0.99
    for labels in found.values():
        np.testing.assert_array_equal(labels, found["same"])
    masked = np.ma.masked_array(same, np.indices(same.shape)[1] < 28)
    np.testing.assert_array_equal(load_run(run)(masked), np.where(masked.mask, 0, found["same"]))
