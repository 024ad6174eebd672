"""Which folders are classes, splits and people."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ferjax import FerjaxError
from ferjax.data import Part, load
from ferjax.data.splits import holdout
from ferjax.labels import canonical


def plant(root, names):
    """An image at each name, whose pixels are its position in `names`."""
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (48, 48), number).save(root / f"{name}.PNG")
        for stray in (".DS_Store", "Thumbs.db", "._a.jpg"):
            (root / name).with_name(stray).write_bytes(b"stray")
    return root


def read(root):
    """The class and the part of each image, and its subject, in the order of planting."""
    dataset = load(None, root)
    dataset = dataset.take(np.argsort(dataset.images[:, 0, 0]))
    found = [(dataset.classes[label], part) for label, part in zip(dataset.labels, dataset.parts, strict=True)]
    return found, None if dataset.subjects is None else dataset.subjects.tolist()


def tree(*levels):
    return ["/".join((*names, "a")) for names in itertools.product(*(level.split() for level in levels))]


@pytest.mark.parametrize(
    "expected",
    [
        {"Happy/a": ("happy", -1), "anger/a": ("angry", -1), "happiness/a": ("happy", -1)},
        {"Test/Cat/a": ("Cat", 2), "train/cat /a": ("Cat", 0), "train/개/a": ("개", 0), "val/cat/a": ("Cat", 1)},
        {"one/two/no/bob/a": ("no", -1), "one/two/yes/a": ("yes", -1)},
        {"happy/test/a": ("happy", 2), "sad/train/a": ("sad", 0)},
        {"test/happy/a": ("happy", 2)},
        {"happy/ann/a": ("happy", -1), "happy/bob/a": ("happy", -1)},
        {"test/sad/PublicTest_1": ("sad", 2), "val/sad/Training_1": ("sad", 1)},  # split anew by their owner
        {"train_set/1/a": ("1", 0), "Test Set/1/a": ("1", 2), "valData/4/a": ("4", 1)},
        {"train/1/a": ("1", 0), "eval/1/a": ("1", 1), "test/4/a": ("4", 2)},
        {"train/1/a": ("1", 0), "eval/1/a": ("1", 2), "val/4/a": ("4", 1)},
        {"FER2013Train/1/a": ("1", 0), "my_test_2/4/a": ("4", 2)},
        {"entrenamiento/feliz/a": ("feliz", 0), "prueba/triste/a": ("triste", 2)},
        {"train/images/yes/a": ("yes", 0), "test/images/no/a": ("no", 2)},
        {"yes/a": ("yes", -1), "no/a": ("no", -1), "test/no/a": ("no", 2)},
        {"calm/a": ("calm", -1), "test_anxiety/a": ("test_anxiety", -1)},
        {"deepfake/a": ("deepfake", -1), "original/a": ("original", -1)},
        {"p1/a": ("p1", -1), "p2/a": ("p2", -1)},
        {"yes/day1/a": ("yes", -1), "yes/day2/a": ("yes", -1), "no/day1/a": ("no", -1), "no/day2/a": ("no", -1)},
        {"good/happy_1": ("good", -1), "good/surprise_1": ("good", -1), "bad/sad_1": ("bad", -1)},
    ],
)
def test_classes_and_splits(expected, tmp_path):
    assert read(plant(tmp_path, expected)) == (list(expected.values()), None)


@pytest.mark.parametrize(
    ("names", "labels", "subjects"),
    [
        (tree("p1 p2", "yes no"), "yes no yes no", [0, 0, 1, 1]),
        (tree("yes no", "Actor_01 Actor_02"), "yes yes no no", [0, 1, 0, 1]),
        (["person_ann/yes/a", "person_bob/no/a"], "yes no", [0, 1]),
        (tree("ann bob cy di", "happy sad"), "happy sad " * 4, [0, 0, 1, 1, 2, 2, 3, 3]),
    ],
)
def test_people_stay_on_one_side(names, labels, subjects, tmp_path):
    assert read(plant(tmp_path, names)) == ([(label, -1) for label in labels.split()], subjects)
    if len(names) > 2:
        assert not holdout(load(None, tmp_path), 0).shares_subjects


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (
            tree("opetus koe", "ilo suru"),
            r"outer folders \(koe, opetus\) or the inner ones \(ilo, suru\)\?\nName splits",
        ),
        (tree("ann bob", "happy sad"), r"outer folders \(ann, bob\) or the inner ones \(happy, sad\)"),
        (tree("train test", "ann bob", "yes no"), "or the inner ones"),
        (tree("fold1 fold2 fold3 fold4", "train test", "happy sad"), "or the inner ones"),
        (["p1/ann/a", "p2/bob/a"], "or the inner ones"),
        (["yes/a", "no/a", "more/yes/a"], r"outer folders \(more\) or the inner ones \(yes\)"),
        (["happy/a", "happy/neutral/a", "sad/a"], r"outer folders \(happy\) or the inner ones \(neutral\)"),
        (["ann/happy", "ann/sad_2", "bob/happy", "bob/sad"], r"folders \(ann, bob\) or words in the files' names"),
        (tree("train test extra", "yes no"), "which split is 'extra'"),
        (tree("train val eval test", "yes no"), "could be the same split"),
        (tree("train train_more test", "yes no"), "could be the same split"),
        (tree("train_set test_set"), r"\(test_set, train_set\) are not classes"),
        (tree("aligned original"), r"\(aligned, original\) are not classes"),
        (tree("train val", "images"), "are not classes"),
        (["S010/S010_004_00000017", "S011/S011_004_00000017"], "are not classes"),
    ],
)
def test_a_tree_with_no_single_reading_is_refused(names, cause, tmp_path):
    with pytest.raises(FerjaxError, match=cause):
        load(None, plant(tmp_path, names))


@pytest.mark.parametrize(
    ("name", "images", "labels"),
    [
        ("RAF-DB", ["basic/Image/aligned/test_0001", "compound/Image/aligned/test_0001"], "README"),
        ("AffectNet", tree("Manually_Annotated_Images", "1 2"), "training.csv.txt"),
    ],
)
def test_sets_without_their_label_files_are_refused_until_sorted(name, images, labels, tmp_path):
    (plant(tmp_path, images) / labels).parent.mkdir(exist_ok=True)
    (tmp_path / labels).touch()
    with pytest.raises(FerjaxError, match=f"laid out as {name} is"):
        load(None, tmp_path)
    for image, label in zip(sorted(tmp_path.rglob("*.PNG")), ("happy", "sad"), strict=True):
        (tmp_path / label).mkdir()
        image.rename(tmp_path / label / image.name)
    assert load(None, tmp_path).classes == ("happy", "sad")


CLASSES = st.lists(
    st.sampled_from(["Happy", "sadness", "4", "7", "yes", "not sure", "=1+1", "개"]),
    min_size=2,
    max_size=3,
    unique=True,
)
SPLITS = st.sampled_from(
    [{}, {"train": 0, "test": 2}, {"train_set": 0, "eval": 1, "TestData": 2}, {"my_train": 0, "my_val": 1}]
)
PEOPLE = st.sampled_from([[], ["p1", "p2"], ["person ann", "subject_2"]])
UNKNOWN = st.sampled_from([[], [], ["ann", "bob"]])


@given(CLASSES, SPLITS, PEOPLE, UNKNOWN, st.sampled_from([[], ["top"]]), st.permutations(range(4)))
def test_levels_in_any_order_give_the_right_classes_or_an_error(
    tmp_path_factory, classes, splits, people, unknown, wrapper, order
):
    rows = list(itertools.product(classes, splits or [None], people or [None], unknown or [None]))
    names = ["/".join([*wrapper, *filter(None, (row[level] for level in order)), "a"]) for row in rows]
    try:
        found, subjects = read(plant(tmp_path_factory.mktemp("tree"), names))
    except FerjaxError as error:
        assert unknown and "or the inner ones" in str(error)
        return
    assert found == [(canonical(label), splits.get(split, Part.UNASSIGNED)) for label, split, *_ in rows]
    assert subjects == ([people.index(row[2]) for row in rows] if people else None)
