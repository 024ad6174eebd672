"""Every architecture, through every converter."""

import dataclasses

import numpy as np
import pytest

from ferjax.export import export
from ferjax.export.exporting import module_for
from ferjax.manifest import Preprocessing
from ferjax.models.naming import architectures

pytestmark = [pytest.mark.usefixtures("extra"), pytest.mark.filterwarnings("ignore:.*Interpreter is deprecated")]

CONVERTED = ["onnx", "tflite", "coreml"]
SMALL = {
    "shallow_cnn": {"width": 4},
    "dual_channel": {
        "preprocessing": Preprocessing(standardize=True),
        "width": 4,
        "first_channel": (16, 16),
        "second_channel": (8,),
        "fusion": 8,
        "maxout_pieces": 3,
    },
    "cbam_resnet50": {
        "preprocessing": Preprocessing(44, equalize=True, standardize=True),
        "width": 8,
        "depths": (1, 1),
    },
    "xception_mlp": {
        "preprocessing": Preprocessing(44),
        "scale": 1 / 32,
        "middle_blocks": 1,
        "hidden": (16,),
        "gated": True,
    },
    "lenet5": {},
    "feature_clustering": {"width": 8, "clusters": 6, "hidden": 16},
    "dinov2": {"heads": 1, "depth": 2},
    "resnet": {"width": 8, "depths": (1, 1), "bottleneck": False},
    "compact": {"stem": 8, "widths": (8,), "depths": (1,)},
}


def operators(path):
    import onnx

    return [node.op_type for node in onnx.load(path).graph.node]


def test_no_architecture_is_left_out():
    assert set(SMALL) == set(architectures())


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_small_networks_give_their_own_probabilities(name, make_model, faces, tmp_path):
    model = make_model(name, **SMALL[name])
    expected = model.classify(faces)
    assert np.ptp(expected, axis=0).max() > 2e-4  # far above the tolerance, or a constant would pass
    for result in export(model, CONVERTED, tmp_path):
        np.testing.assert_allclose(module_for(result.format).load(result.path)(faces), expected, atol=1e-5)

    found = operators(tmp_path / "model.onnx")
    if name == "dinov2":  # attention has to transpose
        return
    assert not {"BatchNormalization", "Pad"} & set(found)
    # K-means multiplies points by themselves, and so does histogram equalisation.
    assert found.count("Transpose") == (name in ("feature_clustering", "cbam_resnet50"))


@pytest.mark.parametrize("precision", ["float16", "int8"])
def test_rounding_leaves_the_clusters_alone(precision, make_model, tmp_path):
    """One map in another cluster moves a probability by several hundredths."""
    results = export(make_model("feature_clustering", **SMALL["feature_clustering"]), CONVERTED, tmp_path, precision)
    assert max(result.check.largest_error for result in results) < 1e-2


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float16", "int8"])
@pytest.mark.parametrize("name", SMALL)
def test_small_networks_in_colour_at_another_size(name, precision, make_model, tmp_path):
    steps = SMALL[name].get("preprocessing", Preprocessing())
    steps = dataclasses.replace(steps, size=64, channels=3, mean=(0.5, 0.4, 0.3), deviation=(0.6, 0.7, 0.8))
    model = make_model(name, **SMALL[name] | {"preprocessing": steps})
    images = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    expected = model.classify(images)
    assert np.abs(model.classify(images[..., ::-1]) - expected).max() > 1e-4
    for result in export(model, CONVERTED, tmp_path, precision):
        found = module_for(result.format).load(result.path)(images)
        np.testing.assert_allclose(found, expected, atol={"float32": 1e-5, "float16": 5e-3, "int8": 5e-2}[precision])


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float16", "int8"])
@pytest.mark.parametrize("name", SMALL)
def test_full_size_networks(name, precision, make_model, tmp_path):
    model = make_model(name, SMALL[name].get("preprocessing"))
    sizes = {result.format: result.size for result in export(model, CONVERTED, tmp_path, precision)}
    if (name, precision) == ("shallow_cnn", "float16"):
        assert sizes["coreml"] <= 1.5e6
    if name != "feature_clustering":  # whose trunk is not rounded
        assert max(sizes.values()) < 1.1 * model.parameters * np.dtype(precision).itemsize + 1e6
