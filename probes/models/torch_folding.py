"""Folding batch normalisation into the convolution before it, which gives the same function with less work."""

import copy
from collections import defaultdict
from typing import Any

from cutplane.training.torch_backend import torch

nn = torch.nn


def _pairs(module: Any, examples: Any) -> dict[str, str]:
    """By name, each normalisation that is only ever given one convolution's output, with that convolution.

    Most published models cannot be traced, so this watches a real call.
    """
    makers: dict[int, tuple[str, Any]] = {}
    sources: dict[str, list[str]] = defaultdict(list)
    hooks = []
    for name, part in module.named_modules():
        if isinstance(part, nn.Conv2d):
            hooks.append(
                part.register_forward_hook(lambda _, __, out, name=name: makers.update({id(out): (name, out)}))
            )
        elif type(part) is nn.BatchNorm2d and part.track_running_stats:

            def note(_: Any, given: Any, name: str = name) -> None:
                sources[name].append(makers.get(id(given[0]), ("",))[0])

            hooks.append(part.register_forward_pre_hook(note))
    module(examples)
    for hook in hooks:
        hook.remove()
    return {norm: names[0] for norm, names in sources.items() if len(names) == 1 and names[0]}


def fold_batch_norm(module: Any, examples: Any) -> Any:
    """A copy that may differ from `module`, if a convolution's output is also used elsewhere. The caller checks."""
    if not (pairs := _pairs(module, examples)):
        return module
    folded = copy.deepcopy(module)
    for norm_name, convolution_name in pairs.items():
        norm, convolution = folded.get_submodule(norm_name), folded.get_submodule(convolution_name)
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        if isinstance(convolution.weight, nn.Parameter):
            fused = nn.utils.fusion.fuse_conv_bn_weights(convolution.weight, convolution.bias, *statistics)
            convolution.weight, convolution.bias = fused
            folded.set_submodule(norm_name, nn.Identity())
    return folded
