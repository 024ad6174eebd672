"""ferjax's Muon beside Optax's, on the kernels of `compact`: python benchmarks/muon_speed.py."""

import time
import timeit

import jax
import numpy as np
import optax

from ferjax.config_files import load_config
from ferjax.layers.compilation import compiler_options
from ferjax.models.variables import variable_shapes
from ferjax.training.muon import scale_by_muon


def milliseconds(muon: optax.GradientTransformation, kernels: list[jax.Array]) -> float:
    update, state = jax.jit(muon.update, compiler_options=compiler_options()), muon.init(kernels)
    runs = timeit.repeat(lambda: jax.block_until_ready(update(kernels, state)), timer=time.process_time, number=1)
    return 1000 * min(runs)


if __name__ == "__main__":
    config, random = load_config("compact"), np.random.default_rng(0)
    shapes = [leaf.shape for leaf in jax.tree.leaves(variable_shapes(config.model, config.preprocessing))]
    kernels = [jax.numpy.asarray(random.standard_normal(shape, np.float32)) for shape in shapes if len(shape) == 4]
    layout = [optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)] * len(kernels)
    both = {
        "ferjax": scale_by_muon(0.9),
        "Optax": optax.contrib.scale_by_muon(beta=0.9, weight_dimension_numbers=layout),
    }
    for name, muon in both.items():
        print(f"{name}: {milliseconds(muon, kernels):.0f} ms of processor time for a step")
