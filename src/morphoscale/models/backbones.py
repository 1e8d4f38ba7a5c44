"""timm's networks, with their pretrained weights."""

import logging
import textwrap
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from morphoscale.errors import InputError, MissingDataError
from morphoscale.models.foreign import fixed_size_of
from morphoscale.models.network import PoolingFor
from morphoscale.nn import MorphPool2d

NO_WEIGHTS = "none"


class Backbone(nn.Module):
    """A timm network on images in about [0, 1], with any number of channels.

    With pretrained weights, batch normalisation keeps their statistics in training too.

    Args:
        name: Such as "resnet18.a1_in1k".
        in_channels: C.
        weights: A file, "none" for random ones, or None to download them once.
        load_weights: False leaves them random, for a checkpoint to fill in.
        largest_trained: Pretrained tensors of more weights than this stay as they are.
        pooling: Builds a `MorphPool2d` to replace each 3×3 max pooling of stride 2.
        arguments: For `timm.create_model`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str,
        in_channels: int,
        weights: str | None = None,
        load_weights: bool = True,
        largest_trained: int | None = None,
        pooling: PoolingFor | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__()
        self.is_pretrained = weights != NO_WEIGHTS
        usual = _described(name)
        is_loaded = self.is_pretrained and load_weights
        file = (Path(weights).expanduser() if weights else _fetched(name)) if is_loaded else None
        self.net = _create(name, file, in_chans=in_channels, **arguments)
        self.net.to(memory_format=torch.channels_last)
        if pooling:
            _replace_max_pooling(self.net, pooling)
        self.image_size = fixed_size_of(self.net)
        for key in ("mean", "std"):
            values = torch.tensor(getattr(usual, key))
            values = values if in_channels == len(values) else values.mean().repeat(in_channels)
            self.register_buffer(key, values[:, None, None])
        for weight in self.pretrained_parameters():
            weight.requires_grad_(largest_trained is None or weight.numel() <= largest_trained)
        self.train()

    def forward(self, image: Tensor) -> Any:
        x = (image - self.mean) / self.std
        if not torch.compiler.is_exporting():
            x = x.contiguous(memory_format=torch.channels_last)
        return self.net(x)

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """All but those of a classifier's new head, and of a MorphPool."""
        head = self.net.get_classifier() if hasattr(self.net, "get_classifier") else None
        added = [part for part in self.modules() if part is head or isinstance(part, MorphPool2d)]
        new = {weight for part in added for weight in part.parameters()}
        return [weight for weight in self.parameters() if self.is_pretrained and weight not in new]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.is_pretrained:
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        return self


def _replace_max_pooling(network: nn.Module, pooling: PoolingFor) -> None:
    channels, is_replaced = 0, False
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d):
            channels = module.out_channels
        elif isinstance(module, nn.MaxPool2d) and _is_like_morph_pool(module):
            if not isinstance(pool := pooling(channels), MorphPool2d):
                raise ValueError("a backbone's pooling must be a MorphPool, such as morph_general")
            pool.return_provenance, is_replaced = False, True
            network.set_submodule(name, pool)
    if not is_replaced:
        raise ValueError("this backbone has no 3×3 max pooling to replace; choose pooling=none")


def _is_like_morph_pool(pool: nn.MaxPool2d) -> bool:
    return (pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode) == (3, 2, 1, False)


def _described(name: str) -> Any:
    """Only timm's own names count: one such as `hf-hub:…` would let a checkpoint go online."""
    import timm

    try:
        if isinstance(name, str) and ":" not in name and timm.is_model(name):
            return timm.get_pretrained_cfg(name)
    except RuntimeError:  # an unknown tag
        pass
    raise InputError(f"model.backbone={name} is not in timm.list_models(); try resnet18.a1_in1k")


def _fetched(name: str) -> Path:
    """From the Hugging Face cache, with no connection if they are there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if not (repository := _described(name).hf_hub_id):
        raise InputError(f"{name} has no published weights; give model.weights=FILE, or none")
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # one line for each retry
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's own kinds, and those of its HTTP client
        raise MissingDataError(
            f"the weights of {name} could not be downloaded ({type(error).__name__}); give "
            f"model.safetensors from huggingface.co/{repository} as model.weights=FILE, or train "
            "from scratch with model=pyramid_segmenter for masks, model=scale_classifier for class "
            "folders, or model.weights=none for any"
        ) from error


def _create(name: str, file: Path | None, **arguments: Any) -> Any:
    import timm

    if file is None:
        return timm.create_model(name, **arguments)
    if not file.is_file():
        raise InputError(f"model.weights: {file} is not a file; for random ones, write none")
    try:
        weights = {"state_dict": timm.models.load_state_dict(str(file), weights_only=True)}
        return timm.create_model(name, True, pretrained_cfg_overlay=weights, **arguments)
    except Exception as error:  # each reader has its own kinds
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 120)
        raise InputError(f"model.weights: {file} holds no weights of {name} ({cause})") from error
