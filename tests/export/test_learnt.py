"""The record of a model's training images, beside its ONNX file."""

import dataclasses

import numpy as np
import pytest

from ferjax.data.copies import signatures
from ferjax.evaluation.origin import read_origin
from ferjax.export import export

pytestmark = pytest.mark.usefixtures("extra")


@pytest.fixture
def taught(model, faces):
    return dataclasses.replace(model, learnt=signatures(faces, np.arange(len(faces))))


def test_it_lies_beside_an_onnx_file_only(taught, tmp_path):
    export(taught, ["saved-model"], tmp_path)
    assert not (tmp_path / "learnt.npy").exists()
    export(taught, ["onnx"], tmp_path)
    np.testing.assert_array_equal(read_origin(tmp_path / "model.onnx").learnt, taught.learnt)

    np.save(tmp_path / "learnt.npy", taught.learnt[1:])  # another model's
    assert read_origin(tmp_path / "model.onnx").learnt is None


def test_an_earlier_models_record_goes_with_it(taught, model, tmp_path):
    export(taught, ["onnx"], tmp_path)
    export(model, ["onnx"], tmp_path)
    assert not (tmp_path / "learnt.npy").exists()

    np.save(tmp_path / "learnt.npy", taught.learnt)
    assert read_origin(tmp_path / "model.onnx").learnt is None
