import torch

from morphoscale import nn
from morphoscale.models import DenseNetwork
from morphoscale.report.each_seed import each_seed
from morphoscale.report.level_votes import logits_in_a_star
from morphoscale.report.results import Row


def row(lifting, *scores):
    results = {seed: {"metrics": {"iou/0.25-4": score}} for seed, score in enumerate(scores)}
    return Row({"lifting": lifting}, {}, {}, results)


def test_each_seed_has_a_mark_in_its_row():
    [axes] = each_seed([row("gaussian", 0.5, 0.75), row("closing"), row("dilation", 0.25)]).axes
    marks = [line.get_xydata().tolist() for line in axes.lines]
    assert marks == [[[0.5, 0], [0.75, 0]], [], [[0.25, 2]]]
    assert [tick.get_text() for tick in axes.get_yticklabels()][2] == "dilation"
    assert each_seed([row("closing")]) is None


def test_votes_are_means_over_the_star_alone():
    """A dilation is 1 throughout the star on every level, and a Gaussian blurs its rim."""
    head = nn.ScaleCorrelation(1, 3, 1, bias=False)
    head.weight.data = torch.tensor([1.0, 2, -3]).view_as(head.weight)
    votes = logits_in_a_star(DenseNetwork(nn.DilationLifting(4), [head]))
    torch.testing.assert_close(votes, torch.tensor([[1.0], [2], [-3]]).expand(3, 4))
    blurred = logits_in_a_star(DenseNetwork(nn.GaussianLifting(4), [head]))
    assert (blurred[0].diff() < 0).all()
