import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ferjax import FerjaxError
from ferjax.training.checkpoints import Checkpoints

LATE_WRITE = """
import asyncio, pathlib, sys, tensorstore
from ferjax.training.checkpoints import Checkpoints

Checkpoints(pathlib.Path(sys.argv[1]))
promise, write = tensorstore.Promise.new()

async def wait():
    await write

loop = asyncio.new_event_loop()
task = loop.create_task(wait())
loop.run_until_complete(asyncio.sleep(0))
loop.close()
promise.set_result(None)

class Faulty:
    def __del__(self):
        raise ValueError("another fault")

Faulty()
"""


def test_a_write_that_ends_after_its_save_has_failed_is_silent_and_other_faults_are_not(tmp_path):
    finished = subprocess.run([sys.executable, "-c", LATE_WRITE, tmp_path], capture_output=True, text=True, check=True)
    assert "Event loop is closed" not in finished.stderr and "another fault" in finished.stderr


def test_a_reordered_chain_finds_its_state_and_another_optimiser_is_named(tmp_path):
    def state(*parts):
        return {"optimizer": optax.chain(*parts).init({"kernel": jnp.ones(3), "empty": jnp.ones(0)})}

    adam, trace = optax.scale_by_adam(mu_dtype=jnp.bfloat16), optax.trace(0.9)
    numbers = itertools.count(1)
    saved = jax.tree.map(lambda leaf: np.full(leaf.shape, next(numbers), leaf.dtype), state(adam, trace))
    Checkpoints(tmp_path).save(1, saved, {})
    restored, _ = Checkpoints(tmp_path).restore(state(optax.clip(1), trace, adam))
    jax.tree.map(np.testing.assert_array_equal, restored["optimizer"][:0:-1], saved["optimizer"])
    with pytest.raises(FerjaxError, match="another network or optimiser"):
        Checkpoints(tmp_path).restore(state(trace))
