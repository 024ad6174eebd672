"""What is checked, on which images, and what a failure leaves behind."""

import dataclasses
import logging
import platform
import sys

import numpy as np
import pytest
from PIL import Image

from ferjax.cli import main
from ferjax.data import downloads
from ferjax.errors import FerjaxError
from ferjax.export import export
from ferjax.export.checking import compare, fault
from ferjax.export.exporting import module_for
from ferjax.export.samples import find_samples
from ferjax.manifest import FaceShape


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def wrong_tflite(extra, monkeypatch):
    """A converter that saves a working file with the classes in another order."""
    module = module_for("tflite")
    load = module.load
    monkeypatch.setattr(module, "load", lambda path: lambda images: load(path)(images)[:, ::-1])


def test_the_command(extra, model, tmp_path, capfd, monkeypatch):
    for setting in ("handlers", "propagate"):  # `main` sets them for good
        monkeypatch.setattr(logging.getLogger("ferjax"), setting, getattr(logging.getLogger("ferjax"), setting))
    for variable in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"):  # and these
        monkeypatch.setenv(variable, "")
    model.save(tmp_path / "model.npz")
    out = tmp_path / "내 exports"
    for _ in range(2):
        assert main(["export", str(tmp_path), "--to", "onnx, saved-model", "--out", str(out)]) == 0
    printed = capfd.readouterr()
    assert sorted(path.name for path in out.iterdir()) == ["model.onnx", "model.onnx.json", "saved_model"]
    assert [line.split()[0] for line in printed.out.splitlines()] == 2 * ["format", "onnx", "saved-model"]
    assert printed.out.count("100.0%") == 4 and "generated faces" in printed.err

    assert main(["export", str(out), "--to", "tflite", "--out", str(out)]) == 1
    assert "is an exported model" in capfd.readouterr().err


def test_a_failure_leaves_nothing(wrong_tflite, model, tmp_path):
    with pytest.raises(FerjaxError, match="tflite export failed its check: a probability is off by"):
        export(model, ["saved-model", "tflite"], tmp_path / "out")
    assert not contents(tmp_path)


def test_a_failure_keeps_earlier_exports(wrong_tflite, model, tmp_path):
    for name in ("model.onnx", "model.onnx.json", "model.tflite"):
        (tmp_path / name).write_bytes(b"earlier")
    before = contents(tmp_path)
    with pytest.raises(FerjaxError, match="failed its check"):
        export(model, ["onnx", "tflite"], tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("name", "folder"), [("saved-model", "saved_model"), ("ios-app", "ios-app")])
def test_someone_elses_folder_is_not_replaced(model, tmp_path, name, folder):
    (tmp_path / folder).mkdir()
    with pytest.raises(FerjaxError, match="not an earlier export"):
        export(model, [name], tmp_path)


@pytest.mark.parametrize(
    ("formats", "precision", "message"),
    [(["onx"], "int8", "Did you mean 'onnx'"), (["onnx"], "float61", "'float16'"), ([], "int8", "Choose from")],
)
def test_misspelt_requests(model, tmp_path, formats, precision, message):
    with pytest.raises(FerjaxError, match=message):
        export(model, formats, tmp_path, precision)


@pytest.mark.parametrize(
    ("system", "machine", "name"), [("Windows", "AMD64", "coreml"), ("Linux", "aarch64", "ios-app")]
)
def test_core_ml_is_refused_before_any_work_where_it_has_no_converter(
    model, tmp_path, monkeypatch, system, machine, name
):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setitem(sys.modules, "ferjax.export.saved_model", None)
    with pytest.raises(FerjaxError, match="only on macOS and on x86-64 Linux"):
        export(model, ["onnx", name], tmp_path)


def test_a_package_under_the_first_releases_name_is_kept_and_pointed_out(extra, model, tmp_path, caplog):
    (tmp_path / "model.mlpackage").mkdir()
    export(model, ["coreml"], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ExpressionClassifier.mlpackage", "model.mlpackage"]
    assert "model.mlpackage is an earlier export" in caplog.text


def test_the_svm_is_refused(make_model, tmp_path):
    svm = make_model("feature_clustering", width=2, clusters=2, support_vectors=3, components=2)
    with pytest.raises(FerjaxError, match="SVM variant cannot be exported"):
        export(svm, ["onnx"], tmp_path)


def test_a_model_with_broken_weights_is_refused(extra, model, tmp_path):
    broken = dataclasses.replace(model, manifest=dataclasses.replace(model.manifest, temperature=float("nan")))
    with pytest.raises(FerjaxError, match="not numbers"):
        export(broken, ["onnx"], tmp_path)


def test_without_the_extra_the_error_gives_the_command(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.delitem(sys.modules, "ferjax.export.saved_model", raising=False)
    with pytest.raises(FerjaxError, match=r'pip install "\.\[export\]"'):
        export(model, ["onnx"], tmp_path)


@pytest.mark.parametrize(
    ("precision", "has_ties", "rows", "change", "passes"),
    [
        ("float32", False, 200, 5e-5, True),
        ("float32", False, 1, 2e-4, False),
        ("float32", True, 2, 0.3, True),
        ("float32", True, 3, 0.3, False),
        ("float32", True, 1, np.nan, False),
        ("float16", False, 200, 0.01, True),
        ("float16", False, 1, 0.1, False),
        ("int8", False, 5, 0.3, True),
        ("int8", False, 200, 0.06, False),
    ],
)
def test_limits(precision, has_ties, rows, change, passes):
    expected = np.tile([0.7, 0.3], (200, 1))
    found = expected.copy()
    found[:rows] += [-change, change]
    assert (fault(compare(found, expected), precision, has_ties) is None) == passes


def write_parts(folder, levels):
    """Class folders in which an image's grey level tells its part."""
    for part, level in levels.items():
        for name in ("happy", "sad"):
            (folder / part / name).mkdir(parents=True)
            for number in range(20):
                image = np.full((48, 48), level, np.uint8)
                image[0, :2] = number, len(name)
                Image.fromarray(image).save(folder / part / name / f"{number}.png")


def test_calibration_sees_only_training_images(tmp_path):
    write_parts(tmp_path, {"train": 10, "val": 20, "test": 30})
    found = find_samples("", str(tmp_path))
    assert (set(found.calibration[:, 5, 5]), set(found.check[:, 5, 5])) == ({10}, {20})


@pytest.mark.parametrize("trained_on", ["demo", ""])
def test_samples_have_the_models_shape(trained_on):
    found = find_samples(trained_on, None, FaceShape(32, 3))
    assert found.check.shape[1:] == found.calibration.shape[1:] == (32, 32, 3)
    assert (found.check[..., 0] != found.check[..., 2]).any() == (not trained_on)  # generated faces are tinted


def test_classes_need_data(model, tmp_path):
    with pytest.raises(FerjaxError, match="--data, which was not given"):
        export(model, ["onnx"], tmp_path, classes="rafdb")


def test_int8_needs_training_images(extra, model, tmp_path):
    write_parts(tmp_path / "data", {"test": 30})
    with pytest.raises(FerjaxError, match="no training images"):
        export(model, ["onnx"], tmp_path / "out", "int8", data=tmp_path / "data")


@pytest.mark.parametrize("name", ["fer2013", "ferplus", "my_photos", ""])
def test_an_export_downloads_nothing(name, monkeypatch):
    monkeypatch.delenv("FERJAX_DATA", raising=False)
    for function in ("fer2013", "ferplus"):
        monkeypatch.setattr(downloads, function, lambda: pytest.fail("downloaded"))
    assert "generated" in find_samples(name, None).origin


def test_the_models_own_data_is_used_where_it_is_found(faces, tmp_path, monkeypatch):
    rows = [f"{number % 7},{' '.join(map(str, face.ravel()))},Training" for number, face in enumerate(faces)]
    (tmp_path / "fer2013.csv").write_text("\n".join(["emotion,pixels,Usage", *rows]))
    monkeypatch.setenv("FERJAX_DATA", str(tmp_path))
    found = find_samples("ferplus", None)
    assert "fer2013" in found.origin
    assert sorted(map(bytes, found.check)) == sorted(map(bytes, faces))
