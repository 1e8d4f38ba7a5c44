"""Every operator through ONNX Runtime, several to a network because export is slow."""

from functools import partial

import onnxruntime
import pytest
import torch

from morphoscale import models, nn
from morphoscale.deploy.export import export
from morphoscale.errors import InputError


class Joined(nn.Lifting):
    """The top levels of several liftings, as channels."""

    def __init__(self, *parts):
        super().__init__([2])
        self.parts = torch.nn.ModuleList(parts)
        self.channels_per_input = sum(part.channels_per_input for part in parts)

    def filter(self, image, t):
        return torch.cat([part(image).levels[-1] for part in self.parts], 1)


def liftings():
    parts = [kind([3]) for kind in (nn.GaussianLifting, nn.IdentityLifting, nn.SelfDualLifting)]
    lifting = Joined(*parts, nn.GaussianCascade(2), nn.DilationCascade(2))
    return models.ScaleClassifier(lifting=lifting, widths=[8, 8])


def pooled(structure, fill, levels):
    pool, unpool = nn.MorphPool2d(1, structure=structure), nn.MorphUnpool2d(1, structure=fill)
    hourglass = nn.Hourglass(pool, nn.ScaleSequential(), unpool, skip=True)
    layers = [hourglass, nn.ScaleCorrelation(2, 2, (2, 3), groups=2)]
    return models.DenseNetwork(nn.IdentityLifting(levels), layers)


NETWORKS = {
    "liftings": liftings,
    "general": partial(pooled, nn.GeneralStructure, nn.FlatStructure, [1]),
    "parabolic": partial(pooled, nn.ParabolicStructure, nn.GeneralStructure, [2]),
    "max": partial(
        models.DownUp,
        1,
        3,
        partial(nn.MorphPool2d, kernel_size=2, structure=nn.FlatStructure),
        nn.MaxUnpool2d,
        4,
        1,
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
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.get_inputs()[0].shape == ["batch", 1, "height", "width"]
    [output] = session.run(["output"], {"image": image.numpy()})
    torch.testing.assert_close(torch.tensor(output), predictor(image), atol=1e-3, rtol=1e-4)


@torch.no_grad()
def test_the_other_morphological_liftings_export():
    """They only recombine the self-dual lifting's dilation and erosion, which went through ONNX."""
    kinds = (nn.DilationLifting, nn.ErosionLifting, nn.ClosingLifting, nn.OpeningLifting)
    lifting = Joined(*(kind([3]) for kind in (*kinds, nn.TopHatLifting)))
    image = torch.rand(1, 1, 12, 15)
    exported = torch.export.export(lifting, (image,)).module()
    torch.testing.assert_close(exported(9 * image), lifting(9 * image))


def test_a_wrong_export_is_not_written(tmp_path):
    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            return x + float(torch.compiler.is_exporting())

    with pytest.raises(InputError, match="was not written"):
        export(models.Predictor(TwoFaced(), [0], [1]), tmp_path)
    assert not list(tmp_path.iterdir())
