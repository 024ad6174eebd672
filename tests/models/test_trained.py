import dataclasses
import pickle

import cv2
import jax
import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.data.drawn import draw_faces
from ferjax.manifest import Preprocessing, locate
from ferjax.models.lenet5 import LeNet5
from ferjax.models.preprocessing import equalize, preprocess
from ferjax.models.trained import TrainedModel

FACES = draw_faces(70, seed=0)[0]


@pytest.fixture(scope="module")
def model():
    return TrainedModel.random(LeNet5(), ["cat", "dog", "=1+1"], Preprocessing(crop=44, standardize=True))


def test_equalisation_equals_opencv():
    ours = equalize(FACES[:4, ..., None].astype(np.float32))[..., 0]
    np.testing.assert_allclose(ours, [cv2.equalizeHist(face) for face in FACES[:4]], atol=0.501)


def test_standardisation_keeps_the_centre_and_survives_a_blank_image():
    pixels = np.stack([FACES[0], np.zeros((48, 48))])[..., None].astype(np.float32)
    x, centre = preprocess(pixels, Preprocessing(crop=44, standardize=True)), pixels[0, 2:46, 2:46]
    np.testing.assert_allclose(x[0], (centre - centre.mean()) / centre.std(), rtol=0.01, atol=1e-4)
    assert not np.any(x[1])


@pytest.mark.parametrize("count", [0, 1, 5, 32, 70])
def test_each_face_is_classified_exactly_once(model, count):
    expected = model.probabilities(FACES[..., None].astype(np.float32))[:count]
    np.testing.assert_allclose(model.classify(FACES[:count]), expected, atol=1e-5)


@pytest.mark.parametrize("faces", [np.zeros((2, 96, 96), "u1"), FACES[0], FACES / 255, np.zeros((2, 48, 48, 3), "u1")])
def test_other_shapes_and_types_are_refused(model, faces):
    with pytest.raises(FerjaxError, match=r"takes uint8 \[n, 48, 48\]"):
        model.classify(faces)


def test_every_thread_multiplies_in_full_precision(monkeypatch):
    model, seen = TrainedModel.random(LeNet5(), "ab"), []
    probabilities = TrainedModel.probabilities

    def watched(*arguments):
        seen.append(jax.config.jax_default_matmul_precision)
        return probabilities(*arguments)

    monkeypatch.setattr(TrainedModel, "probabilities", watched)
    with jax.default_matmul_precision("bfloat16"):
        model.classify(FACES)
    assert set(seen) == {"highest"}


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = TrainedModel.load(locate(tmp_path))
    assert loaded.manifest == model.manifest
    np.testing.assert_array_equal(loaded.classify(FACES), model.classify(FACES))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_opening_a_stranger_s_file_runs_no_code(tmp_path):
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    np.savez(tmp_path / "object.npz", manifest=np.array(Trap(tmp_path / "sprung")))
    for name in ("pickle.npz", "object.npz"):
        with pytest.raises(FerjaxError, match="not a ferjax model"):
            TrainedModel.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "os.path"}, "Unknown architecture"),
        ({"options": {"classes": 9}}, "do not fit"),
        ({"format_version": 99}, "Upgrade"),
    ],
)
def test_a_wrong_manifest_is_named(model, tmp_path, change, message):
    dataclasses.replace(model, manifest=dataclasses.replace(model.manifest, **change)).save(tmp_path / "m.npz")
    with pytest.raises(FerjaxError, match=message):
        TrainedModel.load(tmp_path / "m.npz")
