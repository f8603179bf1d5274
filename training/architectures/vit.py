"""A small vision transformer (Dosovitskiy et al., 2021). With 12 blocks it is ViT-Tiny."""

from cutplane.training.architectures.parts import Parts, layers
from cutplane.training.backend import Tensor, keras

HEADS = 3
HEAD_SIZE = 64
LARGEST_PATCH = 16


def _patches(parts: Parts, x: Tensor) -> Tensor:
    height, width, channels = x.shape[1:]
    side = min(LARGEST_PATCH, -(-max(height, width) // 8))
    rows, columns = -(-height // side), -(-width // side)
    x = parts.layer(layers.ZeroPadding2D, ((0, rows * side - height), (0, columns * side - width)))(x)
    x = parts.layer(layers.Reshape, (rows, side, columns, side * channels))(x)
    x = parts.layer(layers.Permute, (1, 3, 2, 4))(x)
    return parts.layer(layers.Reshape, (rows * columns, side * side * channels))(x)


def _tokens(parts: Parts, patches: Tensor, size: int) -> Tensor:
    """A bias for each position is the position embedding. On an empty first patch, it is the class token too."""
    x = parts.layer(layers.ZeroPadding1D, (1, 0))(patches)
    settings = {"bias_axes": "te", "bias_initializer": keras.initializers.RandomNormal(stddev=0.02)}
    return parts.layer(layers.EinsumDense, "btp,pe->bte", (x.shape[1], size), **settings)(x)


def _normalise(parts: Parts, x: Tensor) -> Tensor:
    return parts.layer(layers.LayerNormalization, epsilon=1e-6)(x)


def vit(parts: Parts, x: Tensor, depth: int) -> Tensor:
    head_size = parts.channels(HEAD_SIZE)
    size = HEADS * head_size
    x = _tokens(parts, _patches(parts, x), size)
    for _ in range(depth):
        y = _normalise(parts, x)
        x = parts.add(x, parts.layer(layers.MultiHeadAttention, HEADS, head_size)(y, y))
        y = parts.layer(layers.Dense, 4 * size, activation="gelu")(_normalise(parts, x))
        x = parts.add(x, parts.layer(layers.Dense, size)(y))
    first = parts.layer(layers.Cropping1D, (0, x.shape[1] - 1))(x)
    return _normalise(parts, parts.layer(layers.Flatten)(first))
