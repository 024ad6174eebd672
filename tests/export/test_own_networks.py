"""A researcher's own network, in colour and at another size."""

import numpy as np
import pytest
from PIL import Image

from ferjax.cli import main
from ferjax.export import PRECISIONS, export
from ferjax.export.exporting import module_for
from ferjax.inference.onnx_model import onnxruntime
from ferjax.manifest import Preprocessing
from tests.export import networks

pytestmark = [pytest.mark.usefixtures("extra"), pytest.mark.filterwarnings("ignore:.*Interpreter is deprecated")]

CONVERTED = ["onnx", "tflite", "coreml"]
COLOUR = Preprocessing(size=32, channels=3, equalize=True, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225))
IMAGES = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def transformer(make_model):
    return make_model(networks.Transformer, COLOUR)


@pytest.fixture(scope="module")
def exports(extra, transformer, tmp_path_factory):
    results = export(transformer, [*CONVERTED, "saved-model"], tmp_path_factory.mktemp("transformer"))
    return {result.format: result.path for result in results}


def largest_error(name, path, model):
    return np.abs(module_for(name).load(path)(IMAGES) - model.classify(IMAGES)).max()


@pytest.mark.parametrize("name", [*CONVERTED, "saved-model"])
def test_a_colour_transformer_gives_its_own_probabilities(exports, transformer, name):
    assert np.abs(transformer.classify(IMAGES[..., ::-1]) - transformer.classify(IMAGES)).max() > 1e-2
    assert largest_error(name, exports[name], transformer) < 1e-5


def test_each_file_declares_its_size_and_colour(exports):
    import coremltools as ct
    import tensorflow as tf

    session = onnxruntime.InferenceSession(exports["onnx"])
    assert session.get_inputs()[0].shape == ["batch", 32, 32, 3]
    assert tf.lite.Interpreter(str(exports["tflite"])).get_input_details()[0]["shape"].tolist() == [1, 32, 32, 3]
    spec = ct.utils.load_spec(str(exports["coreml"]))
    image = spec.description.input[0].type.imageType
    assert (image.width, image.height, image.colorSpace) == (32, 32, ct.proto.FeatureTypes_pb2.ImageFeatureType.RGB)
    planes = spec.mlProgram.functions["main"].inputs[0].type.tensorType.dimensions
    assert [axis.constant.size for axis in planes] == [1, 3, 32, 32]
    for description in (session.get_modelmeta().description, spec.description.metadata.shortDescription):
        assert "32x32 RGB" in description


def test_int8_onnx_rounds_only_a_transformers_weights(transformer, tmp_path):
    import onnx

    (result,) = export(transformer, ["onnx"], tmp_path, "int8")
    graph = onnx.load(result.path).graph
    assert "QuantizeLinear" not in {node.op_type for node in graph.node}
    rounded = [tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.INT8]
    assert sum(np.prod(tensor.dims) for tensor in rounded) > 0.9 * transformer.parameters
    assert largest_error("onnx", result.path, transformer) < 2e-2


@pytest.mark.parametrize("precision", ["float16", "int8"])
def test_preprocessing_stays_exact(precision, make_model, tmp_path):
    """At a size whose pixels float16 could not count."""
    steps = Preprocessing(44, True, True, COLOUR.mean, COLOUR.deviation, size=60, channels=3)
    results = export(make_model(networks.Pixels, steps), CONVERTED, tmp_path, precision)
    assert max(result.check.largest_error for result in results) < 1e-5


def test_the_command_runs_a_users_file_only_if_it_is_named(transformer, tmp_path, capfd):
    transformer.save(tmp_path / "model.npz")
    command = ["export", str(tmp_path), "--to", "onnx", "--out", str(tmp_path / "out")]
    assert main(command) == 1
    assert "--code" in capfd.readouterr().err and not (tmp_path / "out").exists()
    assert main([*command, "--code", networks.__file__]) == 0
    assert largest_error("onnx", tmp_path / "out" / "model.onnx", transformer) < 1e-5


def test_the_command_checks_on_colour_data_in_numbered_folders(transformer, tmp_path, capfd):
    transformer.save(tmp_path / "model.npz")
    for number, image in enumerate(IMAGES):
        folder = tmp_path / "faces" / str(1 + number % 2)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    command = ["export", str(tmp_path), "--code", networks.__file__, "--to", "saved-model", "--out", str(tmp_path)]
    assert main([*command, "--data", str(tmp_path / "faces"), "--classes", "1=happy"]) == 1
    capfd.readouterr()
    assert main([*command, "--data", str(tmp_path / "faces"), "--classes", "1=happy,2=sad"]) == 0
    assert "and 5 faces: faces" in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("network", [networks.Transformer, networks.Branches])
def test_plain_flax_in_every_format_and_precision(network, precision, make_model, tmp_path):
    model = make_model(network, COLOUR)
    limit = {"float32": 1e-5, "float16": 3e-3, "int8": 3e-2}[precision]
    for result in export(model, CONVERTED, tmp_path, precision):
        assert largest_error(result.format, result.path, model) < limit
