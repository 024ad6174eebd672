"""One picture, however it was saved, is recognised; another is not."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.fft import dctn

from ferjax import FerjaxError
from ferjax.data import Dataset, Part, load
from ferjax.data.copies import has_copy, near_copy_ids, no_signatures, signatures
from ferjax.data.drawn import draw_faces
from ferjax.data.splits import holdout, k_folds

FACES, LABELS = draw_faces(70, seed=0)


def marks(images):
    return signatures(np.asarray(images), np.arange(len(images)))


def resaved(image, side=48, quality=75, mirror=False):
    picture = Image.fromarray(image[:, ::-1] if mirror else image).resize((side, side), Image.Resampling.BICUBIC)
    picture.save(file := io.BytesIO(), "jpeg", quality=quality)
    return np.array(Image.open(file).resize((48, 48), Image.Resampling.BOX))


def unsplit(images, labels):
    parts = np.full(len(images), Part.UNASSIGNED, np.int8)
    return Dataset("made", tuple("abcdefg"), np.asarray(images), np.int32(labels), parts, np.arange(len(images)))


def test_a_signature_is_the_signs_of_the_lowest_frequencies():
    expected = dctn(FACES.astype(float), axes=(1, 2))[:, :16, :16].reshape(70, -1) > 0
    assert np.mean(np.unpackbits(marks(FACES), axis=1) == expected) > 0.9999


@given(st.integers(0, 69), st.integers(40, 200), st.integers(50, 95), st.booleans())
def test_a_face_is_found_at_any_size_and_quality_and_mirrored(which, side, quality, mirror):
    found = has_copy(marks(FACES), marks([resaved(FACES[which], side, quality, mirror)]))
    assert np.flatnonzero(found).tolist() == [which]


def test_size_and_colour_do_not_change_what_a_picture_is():
    larger = [np.array(Image.fromarray(face).convert("RGB").resize((112, 112))) for face in FACES[:35]]
    assert has_copy(marks(FACES), marks(larger)).tolist() == [True] * 35 + [False] * 35
    assert not has_copy(marks(FACES), no_signatures()).any()


def test_images_without_detail_match_only_their_exact_copies():
    ramp = np.tile(np.arange(48, dtype=np.uint8), (48, 1))
    plain = [np.full_like(ramp, 0), np.full_like(ramp, 9), ramp, 2 * ramp, np.full_like(ramp, 9)]
    ids = near_copy_ids(np.stack(plain), np.zeros(5, int))
    assert len(set(ids[:4])) == 4 and ids[4] == ids[1]


def test_near_copies_stay_on_one_side():
    dataset = unsplit([*FACES, *map(resaved, FACES), *(resaved(face, 100) for face in FACES)], [*LABELS] * 3)
    for split in (holdout(dataset, 0), *k_folds(dataset, 3, 0)):
        assert len(split.test) >= 30
        assert not np.isin(split.train % 70, np.append(split.test, split.validation) % 70).any()


def test_what_a_starting_model_knows_is_never_held_out():
    dataset, learnt = unsplit(FACES, LABELS), np.arange(70) < 42
    split, folds = holdout(dataset, 0, learnt=learnt), k_folds(dataset, 4, 0, learnt=learnt)
    assert len(split.test) == 14 and not learnt[np.append(split.test, split.validation)].any()
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(42, 70))
    with pytest.raises(FerjaxError, match="none is left to test on"):
        holdout(dataset, 0, learnt=np.ones(70, bool))


def test_the_shipped_record_is_that_of_ferplus(real_data):
    from ferjax.evaluation.origin import read_origin

    dataset, learnt = load("ferplus", real_data), read_origin("compact").learnt
    assert has_copy(signatures(dataset.images, np.flatnonzero(dataset.parts == Part.TRAIN)[::50]), learnt).all()
    assert has_copy(marks(load("ckplus", real_data).images), learnt).sum() == 3  # FER2013 holds a frame of CK+
