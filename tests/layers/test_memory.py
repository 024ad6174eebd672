"""What saves memory does so, and changes no result."""

import functools
import mmap
import platform
import threading
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ferjax.layers import CBAM, BatchNorm, Mode, fast_operations
from ferjax.layers.compilation import compiler_options, releasing_freed_memory
from ferjax.layers.products import pointwise, tied
from ferjax.layers.recomputation import recomputed


class Scaled(nn.Module):
    lean: bool

    @nn.compact
    def __call__(self, x):
        def layers(_, x):
            return CBAM()(BatchNorm()(x, Mode(train=True)))

        return (recomputed(layers) if self.lean else layers)(self, x)


def test_a_recomputed_method_keeps_only_its_input_and_gives_the_same_results():
    x = np.random.default_rng(0).standard_normal((4, 5, 5, 32), np.float32)
    variables = jax.jit(Scaled(lean=False).init)(jax.random.key(0), x)

    def run(lean, params, x):
        def apply(params, x):
            return Scaled(lean).apply(variables | {"params": params}, x, mutable=["batch_stats"])

        y, backward, statistics = jax.vjp(apply, params, x, has_aux=True)
        return (y, statistics, backward(y)), sum(kept.shape == x.shape for kept in jax.tree.leaves(backward))

    (plain, many), (lean, few) = (
        jax.jit(run, static_argnums=0)(lean, variables["params"], x) for lean in (False, True)
    )
    assert few == 1 < many
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), plain, lean)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_small_freed_pieces_go_back_to_the_system():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    threads = set(threading.enumerate())
    with releasing_freed_memory():
        pieces = [b"x" * size for size in [50_000] * 4000]
        full = resident()
        pieces = pieces[::100]  # those left pin the heap, so that it cannot simply shrink
    assert full - resident() > 150e6
    assert set(threading.enumerate()) <= threads


def test_tied_weights_get_the_same_gradients_and_keep_less_alive():
    def loss(tie, biases, x):
        for bias in biases:
            x, bias = tied(x, bias) if tie else (x, bias)
            x = pointwise(x + bias, jnp.eye(64)[::-1])
        return jnp.sum(x**2)

    arguments = list(np.ones((16, 64), np.float32)), np.random.default_rng(0).standard_normal((4096, 64), np.float32)
    with fast_operations():
        loose, tight = (
            jax.jit(jax.grad(functools.partial(loss, tie))).lower(*arguments).compile(compiler_options())
            for tie in (False, True)
        )
    np.testing.assert_allclose(tight(*arguments), loose(*arguments), rtol=1e-5)
    assert tight.memory_analysis().temp_size_in_bytes < loose.memory_analysis().temp_size_in_bytes / 2
