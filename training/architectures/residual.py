"""ResNets (He et al., 2015) and wide ResNets (Zagoruyko and Komodakis, 2016)."""

from collections.abc import Callable, Iterator

from cutplane.training.architectures.parts import Parts, layers
from cutplane.training.backend import Tensor

LARGEST_SMALL_IMAGE = 64

Shortcut = Callable[[Parts, Tensor, int, int], Tensor]


def _blocks(parts: Parts, stages: tuple[int, ...], blocks_a_stage: int) -> Iterator[tuple[int, int]]:
    """The channels and stride of each block. Every stage after the first halves the image."""
    for stage, nominal in enumerate(stages):
        for block in range(blocks_a_stage):
            yield parts.channels(nominal), 2 if stage > 0 and block == 0 else 1


def _padded_shortcut(parts: Parts, x: Tensor, channels: int, stride: int) -> Tensor:
    x = parts.subsample(x, stride)
    # Told that channels come first, this layer pads the last axis, which is where ours are.
    return parts.layer(layers.ZeroPadding2D, ((0, 0), (0, channels - x.shape[-1])), data_format="channels_first")(x)


def _projected_shortcut(parts: Parts, x: Tensor, channels: int, stride: int) -> Tensor:
    return parts.normalise(parts.project(x, channels, stride))


def _basic_block(parts: Parts, x: Tensor, channels: int, stride: int, shortcut: Shortcut) -> Tensor:
    y = parts.relu(parts.normalise(parts.convolve(x, channels, stride=stride)))
    y = parts.normalise(parts.convolve(y, channels))
    return parts.relu(parts.add(x if stride == 1 else shortcut(parts, x, channels, stride), y))


def resnet_v1(parts: Parts, x: Tensor, depth: int) -> Tensor:
    """The 6n+2 family for CIFAR, whose shortcuts have no weights."""
    x = parts.relu(parts.normalise(parts.convolve(x, parts.channels(16))))
    for channels, stride in _blocks(parts, (16, 32, 64), (depth - 2) // 6):
        x = _basic_block(parts, x, channels, stride, _padded_shortcut)
    return parts.average(x)


def resnet_18(parts: Parts, x: Tensor) -> Tensor:
    """Large images get the ImageNet stem, which quarters each side. Small ones keep their size."""
    is_large = max(x.shape[1:3]) > LARGEST_SMALL_IMAGE
    size, stride = (7, 2) if is_large else (3, 1)
    x = parts.relu(parts.normalise(parts.convolve(x, parts.channels(64), size, stride)))
    if is_large:
        x = parts.layer(layers.MaxPooling2D, 3, 2, padding="same")(x)
    for channels, stride in _blocks(parts, (64, 128, 256, 512), 2):
        x = _basic_block(parts, x, channels, stride, _projected_shortcut)
    return parts.average(x)


def wide_resnet(parts: Parts, x: Tensor, depth: int) -> Tensor:
    x = parts.convolve(x, 16)
    for channels, stride in _blocks(parts, (16, 32, 64), (depth - 4) // 6):
        active = parts.relu(parts.normalise(x))
        if stride > 1 or channels != x.shape[-1]:
            x = parts.project(active, channels, stride)
        y = parts.relu(parts.normalise(parts.convolve(active, channels, stride=stride)))
        x = parts.add(x, parts.convolve(y, channels))
    return parts.average(parts.relu(parts.normalise(x)))
