"""Clustering each face's 64 maps to 40, beside a scikit-learn loop: python benchmarks/kmeans_speed.py RUN.

RUN is a `feature_clustering` run, whose CNN gives the maps of all of its data set.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.cluster import KMeans

from ferjax import data
from ferjax.clustering.procedure import centres, feature_maps
from ferjax.manifest import locate
from ferjax.models.trained import TrainedModel

K, LOOPED = 40, 500

model = TrainedModel.load(locate(sys.argv[1]))
maps = feature_maps(model, data.load(model.manifest.trained_on).images)
began = time.perf_counter()
ours = centres(maps, K)
seconds = time.perf_counter() - began
print(f"ferjax: {len(maps):,} faces in {seconds:.1f} s, compiling included")

warnings.simplefilter("ignore")  # dead maps leave clusters empty
sets = maps[:LOOPED].reshape(LOOPED, -1, maps.shape[-1]).swapaxes(1, 2).astype(np.float32)
for start, init in (("as KMeans(40) starts", "k-means++"), ("from the same start", None)):
    began = time.perf_counter()
    fits = [KMeans(K, init=init or p[np.arange(K) * len(p) // K], n_init=1, tol=0).fit(p) for p in sets]
    ratio = (time.perf_counter() - began) / LOOPED / (seconds / len(maps))
    print(f"A scikit-learn loop over {LOOPED} faces, {start}: {ratio:.1f} times as long for each")
same = [np.allclose(fit.cluster_centers_.ravel(), c, atol=0.01) for fit, c in zip(fits, ours, strict=False)]
print(f"The centres agree on {np.mean(same):.1%} of those faces.")
