"""Feature-map clustering, after Liu Quanming and Xin Yangyang.

A small CNN gives 64 maps of 12x12 for a face. k-means groups those maps, and a classifier reads the K centres.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ferjax.layers import BatchNorm, Conv, Dense, Dropout, Mode, kmeans, max_pool
from ferjax.layers.svm import KernelSVM
from ferjax.models.network import Network, Output
from ferjax.ranges import Fraction


class Trunk(nn.Module):
    """Faces to the last convolution's maps."""

    widths: tuple[int, ...]
    stride: int
    pools: tuple[int, ...]
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> jax.Array:
        for number, features in enumerate(self.widths, 1):
            convolution = Conv(features, self.stride + 2, self.stride) if number == 1 else Conv(features)
            x = BatchNorm(relu=True)(convolution(x), mode)
            if number in self.pools:
                x = Dropout(self.dropout)(max_pool(x), mode)
        return x


class FeatureClustering(Network):
    width: int = 32
    multiples: tuple[int, ...] = (1, 1, 2, 2, 2, 2)  # of `width`, for each convolution
    stride: int = 1  # of the first convolution
    pools: tuple[int, ...] = (2, 4)  # the convolutions, counted from 1, that a max pool follows
    clusters: int = 0  # K. With 0, this is the first stage's CNN; with as many as there are maps, nothing is merged
    hidden: int = 512
    pool_dropout: Fraction = 0.25
    dense_dropout: Fraction = 0.5
    support_vectors: int = 0  # above 0, PCA and an SVM classify the centres; set by fitting one
    components: int = 256  # of that PCA

    @nn.compact
    def __call__(self, x: jax.Array, mode: Mode) -> Output:
        maps = self.trunk(name="trunk")(x, mode)
        if not self.clusters:
            pooled = Dropout(self.pool_dropout)(max_pool(maps), mode).reshape(x.shape[0], -1)
            hidden = Dropout(self.dense_dropout)(nn.relu(Dense(self.hidden, name="hidden")(pooled)), mode)
            logits = Dense(self.classes, name="head")(hidden)
            return Output(logits, Dense(self.classes, name="auxiliary_head")(pooled), features=hidden)
        centres, _ = cluster_maps(maps, self.clusters)
        if self.support_vectors:
            return Output(
                KernelSVM(self.classes, self.components, self.support_vectors, name="svm")(centres), features=centres
            )
        return _dense_classifier(centres, self.classes, self.hidden, self.dense_dropout, mode)

    @nn.nowrap
    def trunk(self, name: str | None = None) -> Trunk:
        widths = tuple(multiple * self.width for multiple in self.multiples)
        return Trunk(widths, self.stride, self.pools, self.pool_dropout, name=name)

    @property
    def maps(self) -> int:
        return self.multiples[-1] * self.width

    @property
    def export_refusal(self) -> str | None:
        if self.support_vectors:
            return "The SVM variant cannot be exported. Train `feature_clustering` with its dense classifier instead."
        return None

    @property
    def has_ties(self) -> bool:
        return 0 < self.clusters < self.maps


def cluster_maps(maps: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """[n, h, w, channels] -> the centres, flattened to [n, k h w], and each channel's cluster, [n, channels]."""
    n, height, width, channels = maps.shape
    points = maps.reshape(n, height * width, channels).swapaxes(1, 2)
    if k == channels:
        return points.reshape(n, -1), jnp.broadcast_to(jnp.arange(k), (n, k))
    centres, assignment = kmeans(points, k)
    return centres.reshape(n, -1), assignment


class CentreClassifier(nn.Module):
    """The third stage alone, to train on centres that were computed once. Its parameters fit `FeatureClustering`."""

    classes: int
    hidden: int
    dropout: float

    @nn.compact
    def __call__(self, centres: jax.Array, mode: Mode) -> Output:
        return _dense_classifier(centres, self.classes, self.hidden, self.dropout, mode)


def _dense_classifier(centres: jax.Array, classes: int, hidden: int, dropout: float, mode: Mode) -> Output:
    x = nn.relu(Dense(hidden, name="hidden")(Dropout(dropout)(centres, mode)))
    return Output(Dense(classes, name="head")(Dropout(dropout)(x, mode)), features=x)
