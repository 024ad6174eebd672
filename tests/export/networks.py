"""Networks as a researcher would write them, with plain Flax layers. Tests also hand this file to `--code`."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ferjax.models.network import Network, Output

NORMAL = nn.initializers.normal(0.3)


class Transformer(Network):
    """A ViT. Its blocks take turns with Flax's attention and with JAX's."""

    width: int = 16
    depth: int = 2

    @nn.compact
    def __call__(self, x, mode):
        n = len(x)
        x = nn.Conv(self.width, (8, 8), (8, 8), "VALID")(x).reshape(n, -1, self.width)
        x = jnp.concatenate([jnp.tile(self.param("token", NORMAL, (1, 1, self.width)), (n, 1, 1)), x], 1)
        x += self.param("positions", NORMAL, (1, *x.shape[1:]))
        for block in range(self.depth):
            y = nn.LayerNorm()(x)
            if block % 2:
                heads = nn.Dense(3 * self.width)(y).reshape(n, -1, 3, 2, self.width // 2)
                y = nn.Dense(self.width)(jax.nn.dot_product_attention(*jnp.unstack(heads, axis=2)).reshape(x.shape))
            else:
                y = nn.MultiHeadDotProductAttention(2)(y)
            x += y * self.param(f"layer_scale_{block}", NORMAL, (self.width,))
            x += nn.Dense(self.width)(nn.gelu(nn.Dense(4 * self.width)(nn.LayerNorm()(x)), approximate=False))
        return Output(nn.Dense(self.classes, name="head")(nn.LayerNorm()(x)[:, 0]))


class Pixels(Network):
    """No layer at all, so that its logits show the preprocessing alone."""

    @nn.compact
    def __call__(self, x, mode):
        gain = self.param("gain", nn.initializers.ones, ())
        return Output(gain * x[:, 3:5, 7].reshape(len(x), -1)[:, : self.classes])


def patches(x):
    n, size, _, channels = x.shape
    return x.reshape(n, size // 2, 2, size // 2, 2, channels).swapaxes(2, 3).reshape(n, -1, 4 * channels)


def layer_norm(x):
    x = x - x.mean(-1, keepdims=True)
    return x / jnp.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * np.linspace(0.5, 2, 8) + np.linspace(-1, 1, 8)


def causal_attention(x):
    heads = x[:, 0].reshape(len(x), -1, 2, 4)
    return jax.nn.dot_product_attention(heads, heads, heads, is_causal=True)


ACTIVATIONS = "silu softplus elu selu celu leaky_relu relu6 hard_swish hard_tanh mish log_sigmoid soft_sign gelu glu"
LAYERS = {  # of maps [n, height, width, 8]
    **{name: getattr(jax.nn, name) for name in ACTIVATIONS.split()},
    "exact GELU": lambda x: nn.gelu(x, approximate=False),
    "erf and erfc": lambda x: jax.lax.erf(x) * jax.lax.erfc(x / 3),
    "leaky ReLU by hand": lambda x: jnp.maximum(x, 0.2 * x),
    "PReLU": lambda x: nn.PReLU()(x),
    "sines": lambda x: jnp.sin(x) + jnp.cos(jax.lax.clamp(-0.5, x, 0.5)),
    "log softmax": lambda x: nn.log_softmax(x) + nn.logsumexp(x, -1, keepdims=True) / 2,
    "BatchNorm": lambda x: nn.BatchNorm(use_running_average=True)(x),
    "LayerNorm": lambda x: nn.LayerNorm()(x),
    "LayerNorm in two passes": lambda x: nn.LayerNorm(use_fast_variance=False)(x),
    "LayerNorm by hand": layer_norm,
    "GroupNorm": lambda x: nn.GroupNorm(2)(x),
    "InstanceNorm": lambda x: nn.InstanceNorm(epsilon=1e-2)(x),
    "RMSNorm": lambda x: nn.RMSNorm()(x),
    "L2 norm of large numbers": lambda x: (y := x * 1000) / jnp.linalg.norm(y, axis=-1, keepdims=True).clip(1e-12),
    "average pool": lambda x: nn.avg_pool(x, (3, 3), (2, 2), "SAME", count_include_pad=False),
    "grouped convolution": lambda x: nn.Conv(8, (3, 3), feature_group_count=2)(x),
    "reflected padding": lambda x: nn.Conv(8, (3, 3), padding="REFLECT")(x),
    "convolution along one axis": lambda x: nn.Conv(4, (3,), 2)(x.mean(1)),
    "patches": patches,
    "causal attention": causal_attention,
    "bilinear resize": lambda x: jax.image.resize(x, (len(x), 6, 6, 8), "bilinear"),
    "nearest resize": lambda x: jax.image.resize(x, (len(x), 6, 6, 8), "nearest"),
    "chosen channels": lambda x: x[..., np.array([5, 0, 2])],
}


class Branches(Network):
    """Each of `layers` beside the others, so that none hides another's error."""

    layers: tuple[str, ...] = tuple(LAYERS)

    @nn.compact
    def __call__(self, x, mode):
        x = nn.Conv(8, (8, 8), (8, 8))(x)
        logits = [nn.Dense(self.classes)(LAYERS[name](x).reshape(len(x), -1)) for name in self.layers]
        return Output(nn.Dense(self.classes, name="head")(jnp.concatenate(logits, 1)))
