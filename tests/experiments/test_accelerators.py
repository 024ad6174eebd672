"""What runs on a GPU or TPU, imitated on a CPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from ferjax import data
from ferjax.config_files import load_config
from ferjax.experiments import protocols
from ferjax.layers import Mode
from ferjax.training import augment
from ferjax.training.devices import Replicas
from ferjax.training.step import Batch, Examples
from ferjax.training.trainer import build_step

AS_A_GPU = "import sys, jax; jax.default_backend = lambda: 'gpu'; from ferjax.cli import main; sys.exit(main())"


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    yield
    jax.clear_caches()


@pytest.mark.parametrize(
    ("device", "precision", "expected"),
    [
        ({"platform": "gpu", "compute_capability": "7.5"}, "auto", "float32"),  # a T4
        ({"platform": "gpu", "compute_capability": "7.5"}, "bfloat16", "bfloat16"),
        ({"platform": "gpu", "compute_capability": "12.0"}, "auto", "bfloat16"),
        ({"platform": "gpu", "compute_capability": "gfx90a"}, "auto", "bfloat16"),
        ({"platform": "tpu"}, "auto", "bfloat16"),
        ({"platform": "tpu"}, "float32", "float32"),
    ],
)
def test_the_precision_follows_the_device(accelerator, monkeypatch, device, precision, expected):
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(**device)])
    assert np.dtype(Replicas.choose(128, 1, precision).compute_dtype).name == expected


def test_the_step_has_float32_logits_and_nothing_that_is_tuned_for_a_cpu(accelerator):
    config = load_config("dual_channel:tuned", ["precision=bfloat16"])
    task = protocols.trials(config, data.load("demo"))[0].task
    step, key, faces = build_step(task), jax.random.key(0), Examples(task.inputs[:2], task.targets[:2])
    x = np.zeros(task.example.shape, "bfloat16")
    output, _ = jax.eval_shape(lambda variables: step.forward(variables, x, Mode(True), key), task.shapes)
    assert (output.features.dtype, output.logits.dtype) == ("bfloat16", "float32")
    state = jax.eval_shape(step.initial_state, task.shapes, x, key)
    program = str(jax.make_jaxpr(step)(state, Batch(faces, faces, np.ones(7, "f"), 0)))
    assert "optimization_barrier" not in program
    assert "gather" not in program


def test_both_ways_of_sampling_agree(monkeypatch):
    random = np.random.default_rng(0)
    arguments = random.uniform(0, 255, (20, 24)), *random.uniform(-3, 26, (2, 9, 9))
    by_look_up = augment.sample(*arguments)
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    np.testing.assert_allclose(augment.sample(*arguments), by_look_up, atol=0.01)


@pytest.mark.slow
def test_a_run_on_two_devices_learns_and_is_scored_as_on_a_cpu(Run, trained, tmp_path):
    run, environment = Run(tmp_path, "precision=bfloat16"), os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", AS_A_GPU, "train", *run.words], env=environment, check=True)
    assert run.results["hardware"] == "2 x cpu, mixed precision"
    assert run.history[0]["loss"] == pytest.approx(trained.history[0]["loss"], rel=0.02)
    best = max(row["validation_accuracy"] for row in run.history)
    assert run.results["validation"]["accuracy"] == pytest.approx(best, abs=0.02)
    assert (tmp_path / "checkpoints" / str(run.history[-1]["step"])).is_dir()
