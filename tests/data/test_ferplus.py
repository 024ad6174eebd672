import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.data import Dataset, load
from ferjax.data.ferplus import with_votes
from ferjax.labels import EXPRESSIONS

# Columns: neutral, happiness, surprise, sadness, anger, disgust, fear, contempt, unknown, not a face.
CASES = [
    # votes, label in training, label in test
    ("6 0 1 1 0 0 0 0 2 0", "neutral", "neutral"),
    ("0 0 0 0 4 3 1 1 1 0", "angry", "angry"),  # 4 of the 7 that remain
    ("0 0 0 0 0 0 3 4 3 0", "contempt", None),
    ("0 5 0 5 0 0 0 0 0 0", "happy", None),  # half is no majority
    ("3 0 0 0 0 0 0 0 7 0", None, None),
    ("0 0 0 0 0 0 0 0 0 10", None, None),
    ("1 1 1 1 1 1 1 1 1 1", None, None),
]


@pytest.mark.parametrize(("votes", "in_training", "in_test"), CASES)
def test_which_rows_are_kept(votes, in_training, in_test, rows, vote_rows, write_csv):
    vote_rows[1][2:] = vote_rows[28][2:] = votes.split()
    write_csv(vote_rows, "fer2013new.csv")
    dataset = load("ferplus", write_csv(rows))
    labels = {row: dataset.classes[label] for row, label in zip(dataset.index, dataset.labels, strict=True)}
    assert (labels.get(0), labels.get(27)) == (in_training, in_test)


def test_votes_join_by_position_from_every_direction(rows, vote_rows, faces, write_csv, tmp_path, monkeypatch):
    vote_rows[1][1:] = ["", *"0000000000"]
    vote_rows[2][2:] = "6010300000"
    sources = [write_csv(rows), write_csv(vote_rows, "fer2013new.csv"), tmp_path]
    monkeypatch.setenv("FERJAX_DATA", str(tmp_path))
    datasets = [load("ferplus", source) for source in (*sources, None)]
    datasets += [load(None, "ferplus"), load("fer2013", sources[1]), load(None, write_csv(vote_rows, "other/v.csv"))]
    for dataset in datasets:
        assert (dataset.name, dataset.classes) == ("ferplus", EXPRESSIONS)
        np.testing.assert_array_equal(dataset.images, faces.images[1:])
        np.testing.assert_allclose(dataset.votes[0], [1 / 3, 0, 0, 0, 0, 0, 2 / 3, 0], rtol=1e-6)
        assert "Barsoum" in dataset.terms


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:-1], "votes for 27 images"),
        (lambda rows: rows[:1] + rows[:0:-1], "row 2: the Usage"),
        (lambda rows: [*rows[:-1], [*rows[-1][:-1], "-1"]], "row 29: nf is '-1'"),
        (lambda rows: [row[:4] + row[5:] for row in rows], "lacks the column 'surprise'"),
    ],
)
def test_votes_that_do_not_fit(spoil, cause, rows, vote_rows, write_csv):
    write_csv(rows)
    with pytest.raises(FerjaxError, match=cause):
        load(None, write_csv(spoil(vote_rows), "fer2013new.csv"))


def test_rows_sorted_within_a_part_are_noticed(vote_rows, write_csv):
    labels = np.arange(1000, dtype=np.int32) % 7
    faces = Dataset("fer2013", EXPRESSIONS[:7], np.zeros((1000, 48, 48), "u1"), labels, 0 * labels, np.arange(1000))
    with pytest.raises(FerjaxError, match="only 14% of its rows agree"):
        with_votes(faces, write_csv(vote_rows[:1] + vote_rows[1:2] * 1000))


def test_other_data_keeps_its_own_labels(rows, faces, write_csv):
    assert load("ferplus", write_csv(rows, "mine.csv")).fingerprint() == faces.fingerprint()
    assert "own labels" in load("ferplus", write_csv(rows)).notes[0]
