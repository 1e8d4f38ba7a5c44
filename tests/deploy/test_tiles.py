import pytest
import torch

from morphoscale import models, nn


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
