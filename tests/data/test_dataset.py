"""The record itself, its audit, noisy copies and the drawn faces."""

from dataclasses import replace

import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.data import audit, load
from ferjax.data.drawn import draw_faces
from ferjax.data.noisy import with_noisy_copies


def test_the_fingerprint_follows_content_only(faces):
    assert replace(faces, name="x", notes=("y",), labels=np.int64(faces.labels)).fingerprint() == faces.fingerprint()
    changes = {field: getattr(faces, field)[::-1] for field in ("images", "labels", "parts", "classes")}
    changes |= {"votes": np.eye(7)[faces.labels], "subjects": faces.index}
    prints = {replace(faces, **{field: value}).fingerprint() for field, value in changes.items()}
    assert len(prints | {faces.fingerprint()}) == 7


def test_keep_classes(faces):
    kept = replace(faces, votes=np.full((28, 7), 1 / 7)).keep_classes(["Neutral", "happiness", "contempt"])
    assert (kept.classes, kept.labels.tolist()) == (("happy", "neutral"), [0, 1] * 4)
    np.testing.assert_array_equal(kept.images, faces.images[kept.index])
    np.testing.assert_allclose(kept.votes, 0.5)
    assert kept.notes[0].startswith("20 images")
    with pytest.raises(FerjaxError, match="none of the classes"):
        faces.keep_classes(["cat"])


def test_audit(faces):
    images = faces.images.copy()
    images[[7, 9]], images[10], images[20] = images[0], images[3], images[12]  # labels 0, 0, 2; 3, 3; 5, 6
    images[4], images[5] = 0, 255
    assert [group.tolist() for group in audit.conflicting_copies(replace(faces, images=images))] == [
        [0, 7, 9],
        [12, 20],
    ]
    assert audit.conflicting_copies(faces) == []
    assert audit.blank(images).tolist() == [4, 5]


def test_noise_stays_about_the_eyes(faces):
    noisy = with_noisy_copies(faces, 2, seed=0)
    change = np.abs(noisy.images - faces.images[noisy.index].astype(int))
    assert len(noisy) == 84 and not change[:28].any() and not change[:, 26:].any() and not change[:, :12].any()
    assert 10 < change[28:, 12:26, 6:42].mean() < 20
    assert len(set(map(bytes, noisy.images))) == 84
    assert noisy.fingerprint() == with_noisy_copies(faces, 2, seed=0).fingerprint()


def test_drawn_faces_are_seeded():
    assert np.array_equal(draw_faces(40, 1)[0], draw_faces(40, 1)[0])
    assert set(map(bytes, draw_faces(40, 1)[0])).isdisjoint(map(bytes, draw_faces(40, 2)[0]))


def test_the_demo_can_be_learnt_but_not_from_mean_faces():
    from sklearn.neighbors import NearestCentroid
    from sklearn.svm import SVC

    demo = load("demo")
    assert np.bincount(demo.parts).tolist() == [2100, 350, 350] and "not a benchmark" in demo.notes[0]
    edges = np.abs(np.diff(demo.images.astype(np.float32), axis=1))[:, 3:, 4:44]
    features = np.sqrt(edges.reshape(-1, 11, 4, 10, 4).mean(axis=(2, 4)).reshape(len(demo), -1))
    pixels = demo.images.reshape(len(demo), -1)
    assert SVC().fit(features[:2100], demo.labels[:2100]).score(features[2100:], demo.labels[2100:]) > 0.6
    assert NearestCentroid().fit(pixels[:2100], demo.labels[:2100]).score(pixels[2100:], demo.labels[2100:]) < 0.5
