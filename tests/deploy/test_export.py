"""Every lifting and pooling through ONNX Runtime, several to a network because export is slow."""

from functools import partial

import onnxruntime
import pytest
import torch

from morphoscale import models, nn
from morphoscale.deploy.export import export
from morphoscale.errors import InputError

LIFTINGS = [
    *(nn.GaussianLifting, nn.DilationLifting, nn.ErosionLifting, nn.ClosingLifting),
    *(nn.OpeningLifting, nn.IdentityLifting, nn.TopHatLifting, nn.SelfDualLifting),
]


class AllLiftings(nn.Lifting):
    channels_per_input = len(LIFTINGS) + 3

    def __init__(self):
        super().__init__([2])
        parts = [*(kind([3]) for kind in LIFTINGS), nn.GaussianCascade(2), nn.DilationCascade(2)]
        self.parts = torch.nn.ModuleList(parts)

    def filter(self, image, t):
        return torch.cat([part(image).levels[-1] for part in self.parts], 1)


def pooled(structure, levels):
    pool = partial(nn.MorphPool2d, structure=structure)
    layers = [nn.Hourglass(pool(1), nn.ScaleSequential(), nn.MorphUnpool2d(1, 5, structure))]
    return models.DenseNetwork(nn.IdentityLifting(levels), layers)


NETWORKS = {
    "liftings": lambda: models.ScaleClassifier(lifting=AllLiftings(), widths=[8, 8]),
    "flat": partial(pooled, nn.FlatStructure, [1]),
    "parabolic": partial(pooled, nn.ParabolicStructure, [2]),
    "general": partial(pooled, nn.GeneralStructure, [1]),
    "max": partial(
        models.DownUp,
        1,
        3,
        partial(nn.MorphPool2d, kernel_size=2, structure=nn.FlatStructure),
        nn.MaxUnpool2d,
        4,
        2,
    ),
    "strided": partial(models.DownUp, 1, 3, nn.StridedPool2d, nn.BilinearUnpool2d, 4, 2),
    "subsampled": lambda: models.ScaleSegmenter(
        lifting=nn.GaussianLifting([0.75, 2], True), reduction=nn.SoftmaxReduction()
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_onnx_runtime_reproduces_the_logits(name, tmp_path):
    predictor = models.Predictor(NETWORKS[name](), [0.1], [0.5]).eval()
    for parameter in predictor.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    export(predictor, tmp_path)
    image = torch.rand(1, 1, 45, 58) * 9  # another size, and far more contrast than in training
    [output] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"image": image.numpy()}
    )
    torch.testing.assert_close(torch.tensor(output), predictor(image), atol=1e-3, rtol=1e-4)


def test_a_wrong_export_is_not_written(tmp_path):
    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            return x + float(torch.compiler.is_exporting())

    with pytest.raises(InputError, match="was not written"):
        export(models.Predictor(TwoFaced(), [0], [1]), tmp_path)
    assert not list(tmp_path.iterdir())
