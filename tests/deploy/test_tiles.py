import pytest
import torch

from morphoscale import models, nn
from morphoscale.models import level_tiles


@pytest.mark.parametrize("reduction", [nn.MaxReduction, nn.MeanReduction, nn.SoftmaxReduction])
def test_many_classes_are_reduced_a_few_at_a_time(reduction, monkeypatch):
    lifting = nn.GaussianLifting([1, 1.5, 2], subsample=True)
    network = models.ScaleSegmenter(1, 30, lifting, reduction=reduction(), width=4)
    predictor, image = models.Predictor(network, [0], [1]).eval(), torch.rand(1, 1, 30, 40)
    expected, aligned, widths = predictor(image), nn.ScaleSpace.aligned, []
    monkeypatch.setattr(
        nn.ScaleSpace, "aligned", lambda x: widths.append(x.levels[0].shape[1]) or aligned(x)
    )
    with torch.no_grad():
        [(_, found)] = predictor.tiles(image)
    torch.testing.assert_close(found, expected)
    assert max(widths) <= 4


def test_a_network_of_unknown_reach_is_not_tiled():
    layers = [nn.ScaleCorrelation(1, 2), torch.nn.GroupNorm(1, 2)]
    predictor = models.Predictor(models.DenseNetwork(nn.IdentityLifting(2), layers), [0], [1])
    image = torch.rand(1, 1, 99, 99)
    [(_, found)] = predictor.eval().tiles(image, tile=16)
    torch.testing.assert_close(found, predictor(image))


@pytest.mark.parametrize("is_pooled", [False, True])
@pytest.mark.parametrize("levels", [[1, 3], [0.75, 1, 1.5, 4]])
def test_each_level_is_tiled_by_its_own_reach(levels, is_pooled, monkeypatch):
    monkeypatch.setitem(level_tiles.CACHED_SIDE, 2, 20)
    monkeypatch.setattr(level_tiles, "_SIDE_IN_MARGINS", 1)
    monkeypatch.setattr(level_tiles, "_VALUES_IN_A_STRIP", 1)
    lifting = nn.GaussianLifting(levels, subsample=len(levels) > 2)
    pooling = (nn.MorphPool2d, nn.MorphUnpool2d) if is_pooled else (None, None)
    network = models.ScaleSegmenter(1, 2, lifting, *pooling, nn.WeightedReduction(), width=2)
    predictor = models.Predictor(network, [0], [1]).double().eval()
    image = torch.rand(1, 1, 21, 431, dtype=torch.float64)
    run, widths = level_tiles._trunk_on_level, []
    monkeypatch.setattr(
        level_tiles, "_trunk_on_level", lambda *a: widths.append(a[3].shape[3]) or run(*a)
    )
    with torch.no_grad():
        for scales, whole in [(False, network(image)), (True, network.local_scale(image)[None])]:
            tiled = torch.full_like(whole, torch.nan)
            for region, piece in predictor.tiles(image, tile=90, scales=scales):
                tiled[:, :, *region] = piece
            torch.testing.assert_close(tiled, whole)
    assert min(widths) < 90


@torch.no_grad()
def test_a_hook_still_sees_all_levels_of_a_large_image():
    network, seen = models.ScaleSegmenter(lifting=nn.IdentityLifting(2), width=2), []
    network.trunk[0].register_forward_hook(lambda _, __, y: seen.append(y.spacings))
    list(models.Predictor(network, [0], [1]).eval().tiles(torch.rand(1, 1, 8, 500)))
    assert seen == [(1, 2)]
