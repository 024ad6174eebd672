"""DINOv2 (Oquab et al. 2023): a vision transformer, classified from its class token and its patches' mean."""

import math
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ferjax.layers import Dense, Dropout, Mode, gelu
from ferjax.layers.products import tied
from ferjax.manifest import Preprocessing
from ferjax.models.network import Network, Output
from ferjax.ranges import Fraction, Positive

_PATCH, _HEAD_WIDTH = 14, 64


class LayerNorm(nn.Module):
    """y = scale (x - mean) / sqrt(variance + 1e-6) + bias, by each token's own statistics (Ba et al. 2016)."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        x, (scale, bias) = tied(x, (scale, bias))
        return (jax.nn.standardize(x.astype(scale.dtype), epsilon=1e-6) * scale + bias).astype(x.dtype)


def _grid(side: int) -> int:
    return math.ceil(side / _PATCH)


class Embedding(nn.Module):
    """Faces to tokens [n, 1 + patches, width]. A face is enlarged to a whole number of patches."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        n, grid, channels = len(x), _grid(x.shape[1]), x.shape[-1]
        x = jax.image.resize(x, (n, grid * _PATCH, grid * _PATCH, channels), "linear")
        patches = x.reshape(n, grid, _PATCH, grid, -1).swapaxes(2, 3).reshape(n, grid * grid, -1)
        tokens = jnp.pad(Dense(self.width, name="patches")(patches), ((0, 0), (1, 0), (0, 0)))
        # The first position is the class token itself.
        return tokens + self.param("positions", nn.initializers.normal(0.02), tokens.shape[1:]).astype(x.dtype)


class Block(nn.Module):
    """x + a attention(norm(x)), then x + b perceptron(norm(x)), where a and b scale each channel."""

    drop_path: float  # the chance that a branch is left out for one face (Huang et al. 2016)

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> jax.Array:
        n, tokens, width = x.shape

        def branch(y: jax.Array, name: str, scale: str) -> jax.Array:
            y = Dense(width, name=name)(y, self.param(scale, nn.initializers.ones, (width,)))
            return y * Dropout(self.drop_path)(jnp.ones((n, 1, 1), x.dtype), mode)

        y = LayerNorm(name="attention_norm")(x)
        query, key, value = (
            Dense(width, name=name)(y).reshape(n, tokens, -1, _HEAD_WIDTH).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        weights = nn.softmax(query @ key.swapaxes(2, 3) * _HEAD_WIDTH**-0.5)
        x += branch((weights @ value).swapaxes(1, 2).reshape(x.shape), "output", "attention_scale")
        y = gelu(Dense(4 * width, name="expand")(LayerNorm(name="perceptron_norm")(x)))
        return x + branch(y, "contract", "perceptron_scale")


class DINOv2(Network):
    """The defaults are DINOv2-small's."""

    heads: Positive = 6  # each is 64 wide
    depth: Positive = 12
    drop_path: Fraction = 0.0  # in the last block. It rises to that from 0

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        x = Embedding(self.heads * _HEAD_WIDTH, name="embedding")(x)
        for number in range(self.depth):
            x = Block(self.drop_path * (number + 1) / self.depth, name=f"block_{number}")(x, mode)
        x = LayerNorm(name="norm")(x)
        features = jnp.concatenate([x[:, 0], x[:, 1:].mean(1)], -1)
        return Output(Dense(self.classes, gain=0.001, name="head")(features), features=features)

    @nn.nowrap
    def pretrained(self, tensors: Mapping[str, np.ndarray], how: Preprocessing) -> dict[str, np.ndarray]:
        """From the tensors of the `transformers` library's Dinov2Model."""
        import cv2  # its bicubic kernel is PyTorch's, and JAX's is not

        kernel = tensors["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        kernel = kernel.sum(2) if how.channels == 1 else kernel
        first, places = np.split(tensors["embeddings.position_embeddings"][0], [1])
        planes, grid = places.T.reshape(-1, *[math.isqrt(len(places))] * 2), (_grid(how.side),) * 2
        places = np.stack([cv2.resize(plane, grid, interpolation=cv2.INTER_CUBIC).ravel() for plane in planes], -1)
        weights = {
            "embedding/patches/kernel": kernel.reshape(-1, kernel.shape[-1]),
            "embedding/patches/bias": tensors["embeddings.patch_embeddings.projection.bias"],
            "embedding/positions": np.concatenate([first + tensors["embeddings.cls_token"][0], places]),
        }
        layers = {"norm": "layernorm"}
        for number in range(self.depth):
            ours, theirs = f"block_{number}/", f"encoder.layer.{number}."
            layers |= {ours + name: theirs + source for name, source in _LAYERS.items()}
            weights[f"{ours}attention_scale"] = tensors[f"{theirs}layer_scale1.lambda1"]
            weights[f"{ours}perceptron_scale"] = tensors[f"{theirs}layer_scale2.lambda1"]
        for ours, theirs in layers.items():
            weights[f"{ours}/{'scale' if ours.endswith('norm') else 'kernel'}"] = tensors[f"{theirs}.weight"].T
            weights[f"{ours}/bias"] = tensors[f"{theirs}.bias"]
        return {f"params/{name}": array for name, array in weights.items()}


_LAYERS = {
    "attention_norm": "norm1",
    **{name: f"attention.attention.{name}" for name in ("query", "key", "value")},
    "output": "attention.output.dense",
    "perceptron_norm": "norm2",
    "expand": "mlp.fc1",
    "contract": "mlp.fc2",
}
