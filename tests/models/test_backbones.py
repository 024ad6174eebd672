"""Pretrained weights: the features that their own libraries give, and what goes wrong on the way to them."""

import os
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from ferjax import FerjaxError
from ferjax.config_files import load_config
from ferjax.layers import EVALUATE, fast_operations
from ferjax.models.backbones import IMAGENET_COLOUR, read_backbone, with_backbone
from ferjax.models.compact import Compact
from ferjax.models.dinov2 import DINOv2
from ferjax.models.resnet import ResNet
from ferjax.models.variables import variable_shapes
from tests.models.timm_like import SMALL, timm_like
from tests.models.write_reference_features import FILE, pattern

COLOUR = replace(IMAGENET_COLOUR, size=112)
DOWNLOAD = "import sys; from ferjax.models.backbones import locate_backbone; print(locate_backbone(sys.argv[1]))"


def features(backbone, network, how, faces):
    shapes = variable_shapes(network, how)
    noise = jax.tree.map(lambda leaf: np.random.default_rng(0).random(leaf.shape, np.float32), shapes)
    if "batch_stats" in noise:  # CBAM's biases start at zero
        noise["params"] = jax.tree.map_with_path(lambda path, a: a * (path[-1].key != "bias"), noise["params"])
    variables = with_backbone(noise, read_backbone(str(backbone), network, how, shapes))
    with fast_operations():
        return jax.jit(lambda variables: network.apply(variables, faces, EVALUATE).features)(variables)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        ("pretrained", "dinov2"),
        ("pretrained:resnet18", "resnet18"),
        ("pretrained:resnet50", "resnet50"),
        ("cbam_resnet50:pretrained", "resnet50"),
    ],
)
def test_features_are_those_of_the_reference_implementation(spec, reference):
    config, online = load_config(spec), os.environ | {"HF_HUB_OFFLINE": "0"}
    fetched = subprocess.run([sys.executable, "-c", DOWNLOAD, config.backbone], env=online, capture_output=True)
    if b"could not be downloaded" in fetched.stderr:
        pytest.skip("needs Hugging Face")
    found = features(os.fsdecode(fetched.stdout.strip()), config.model, COLOUR, pattern())
    np.testing.assert_allclose(found, np.load(FILE)[reference], atol=1e-4)


@pytest.mark.slow
def test_each_of_dinov2_s_gradients_in_training_equals_a_finite_difference():
    network, faces, random = DINOv2(heads=2, depth=2), pattern(), np.random.default_rng(0)
    leaves, tree = jax.tree.flatten(variable_shapes(network, COLOUR))
    weights = [0.2 * random.standard_normal(leaf.shape, np.float32) for leaf in leaves]

    def loss(weights, faces):
        return -jax.nn.log_softmax(network.apply(tree.unflatten(weights), faces, EVALUATE).logits)[:, 0].mean()

    with fast_operations():
        gradients = jax.jit(jax.grad(loss))(weights, faces)
    found, expected = [], []
    with jax.enable_x64():
        exact = jax.jit(lambda weights: loss(weights, np.float64(faces)))
        for moved, gradient in enumerate(gradients):
            step = 1e-6 * random.standard_normal(gradient.shape)
            above, below = (
                exact([np.float64(w) + (sign * step if place == moved else 0) for place, w in enumerate(weights)])
                for sign in (1, -1)
            )
            found.append(np.vdot(gradient, step) / 1e-6)
            expected.append(float(above - below) / 2e-6)
    assert np.mean(np.abs(expected) > 1e-4) > 0.9  # the softmax cancels the keys' biases
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-6)


def test_gates_and_grey_faces_leave_the_features_as_they_were(tmp_path):
    save_file(timm_like(), tmp_path / "model.safetensors")
    grey = pattern()[..., :1]
    plain = features(tmp_path, SMALL, COLOUR, grey.repeat(3, -1))
    gated = features(tmp_path, SMALL.clone(attention=True), replace(COLOUR, channels=1), grey)
    assert plain.std() > 0.1
    np.testing.assert_allclose(gated, plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "network", "message"),
    [
        ("model.safetensors", ResNet(), "it has no tensor 'layer1.0.conv3.weight'"),
        ("model.safetensors", SMALL.clone(width=8), r"it has params/Conv_0/kernel \[7, 7, 3, 4\]"),
        ("model.safetensors", Compact(), "takes no backbone"),
        ("cut.safetensors", SMALL, "is damaged"),
        ("absent", SMALL, "there is no"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, name, network, message):
    save_file(timm_like(), tmp_path / "model.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(FerjaxError, match=message):
        read_backbone(str(tmp_path / name), network, COLOUR, variable_shapes(network, COLOUR))


def test_with_no_network_the_error_says_which_file_to_supply(tmp_path):
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    failed = subprocess.run([sys.executable, "-c", DOWNLOAD, "timm/resnet18.a1_in1k"], env=offline, capture_output=True)
    assert b"Get model.safetensors from https://huggingface.co/timm/resnet18.a1_in1k" in failed.stderr
