import gzip
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ferjax import FerjaxError
from ferjax.data import Part, limits, load
from ferjax.data.fer_csv import read_csv, read_pixels
from ferjax.data.splits import holdout

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
WORDS = ["Anger", "DISGUST", "fear", "Happy", "sadness", "Surprised", "Neutral"]


def text(rows, separator=",", end="\n", quote=""):
    return "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + end for row in rows)


SAVED = {
    "clean": text,
    "icml": lambda rows: "emotion, Usage, pixels\n" + text([[a, c, b] for a, b, c in rows[1:]]),
    "bom": lambda rows: "\ufeff" + text(rows),
    "crlf": lambda rows: text(rows, end="\r\n"),
    "cr": lambda rows: text(rows, end="\r"),
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "quoted": lambda rows: text(rows, ";", quote='"'),
    "upper case": lambda rows: text(rows).upper(),
    "empty rows": lambda rows: "\n" + text([*rows[:5], ["", "", ""], [], *rows[5:], ["", "", ""]]),
    "title": lambda rows: "Faces; 48 pixels wide,,\n,,\n" + text(rows),
    "index column": lambda rows: text([[n - 1 if n else "", *row] for n, row in enumerate(rows)]),
    "float labels": lambda rows: text([rows[0]] + [[f"{a}.0", b, c] for a, b, c in rows[1:]]),
    "decimal commas": lambda rows: text([rows[0]] + [[f"{a},0", b, c] for a, b, c in rows[1:]], ";"),
    "named labels": lambda rows: text([rows[0]] + [[WORDS[int(a)], b, c] for a, b, c in rows[1:]]),
    "float pixels": lambda rows: text([rows[0]] + [[a, b.replace(" ", ".0 "), c] for a, b, c in rows[1:]]),
    "no last newline": lambda rows: text(rows).rstrip(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_arrays(way, rows, faces, tmp_path):
    path = tmp_path / "faces.csv"
    path.write_bytes(SAVED[way](rows).encode())
    dataset = load(None, path)
    assert dataset.classes == faces.classes
    for field in ("images", "labels", "parts", "index"):
        np.testing.assert_array_equal(getattr(dataset, field), getattr(faces, field), strict=True)


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        (1, lambda pixels: pixels.rpartition(" ")[0], "2,303 pixels"),
        (1, lambda pixels: pixels + " 1", "2,305 pixels"),
        (1, lambda pixels: "", "0 pixels"),
        *[
            (1, lambda pixels, bad=bad: f"{bad} {pixels.partition(' ')[2]}", f"pixel 1 is '{bad}'")
            for bad in ("256", "-1", "0.5", "nan", "x", "1_0", str(2**64))
        ],
        *[(0, lambda _, bad=bad: bad, f"label '{bad}'") for bad in ("7", "-1", "2.5", "", "hapy", "inf")],
        (2, lambda _: "Private", "Usage 'Private'"),
        (2, lambda usage: usage + ",extra", "4 columns"),
    ],
)
def test_a_bad_value_is_an_error_with_its_row(column, change, cause, rows, write_csv):
    rows[9][column] = change(rows[9][column])
    with pytest.raises(FerjaxError, match=rf"fer2013\.csv, row 10: .*{cause}"):
        load(None, write_csv(rows))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda rows: text(rows).encode()[:-100], "row 29: .*cut short"),
        (lambda rows: text(rows).encode("utf-16"), "UTF-8"),
        (lambda rows: text(rows[1:]).encode(), "no header"),
        (lambda rows: text(rows[:1]).encode(), "no rows"),
        (lambda rows: b"", "no header"),
        (lambda rows: text([[*rows[0], "note"], [*rows[1], '"open'], [*rows[2], ""]]).encode(), "quotation mark"),
        (lambda rows: text([["label", *rows[0]], ["0", *rows[1]]]).encode(), "more than one column"),
    ],
)
def test_a_bad_file_is_an_error_with_its_cause(content, cause, rows, tmp_path):
    (tmp_path / "a.csv").write_bytes(content(rows))
    with pytest.raises(FerjaxError, match=cause):
        load(None, tmp_path / "a.csv")


def test_kaggles_train_and_test_files(rows, faces, write_csv, tmp_path):
    train = write_csv([row[:2] for row in rows], "train.csv")
    test = write_csv([[f'"{row[1]}"'] for row in rows], "test.csv")
    assert "stratified split by image with seed 3" in holdout(load(None, train), 3).description
    np.testing.assert_array_equal(read_pixels(test), faces.images)
    with pytest.raises(FerjaxError, match="predicted on, but not trained on"):
        holdout(load(None, test), 0)
    both = load(None, tmp_path)
    assert (len(both), both.notes) == (28, ("test.csv has no labels and is left out.",))


def test_files_named_after_their_parts(rows, faces, write_csv, tmp_path):
    for name, part in (("train.csv", rows[1:15]), ("val.csv", rows[15:22]), ("test.csv", rows[22:])):
        write_csv([row[:2] for row in [rows[0], *part]], name)
    assert load(None, tmp_path).fingerprint() == faces.fingerprint()


def test_classes_are_those_that_occur(rows, write_csv):
    dataset = load(None, write_csv([rows[0], rows[7], rows[4]]))
    assert (dataset.classes, dataset.labels.tolist()) == (("happy", "neutral"), [1, 0])
    assert dataset.notes == ("This FER2013 has 2 images, not 35,887.",)


@reusing_fixtures
@given(seed=st.integers(0, 999), top=st.sampled_from([1, 10, 100, 256]), order=st.permutations(range(3)))
def test_any_pixels_in_any_column_order_come_back(seed, top, order, write_csv):
    images = np.random.default_rng(seed).integers(0, top, (3, 2304))
    rows = [["emotion", "pixels", "Usage"]] + [["3", " ".join(map(str, image)), "PublicTest"] for image in images]
    dataset = read_csv(write_csv([[row[column] for column in order] for row in rows]))
    np.testing.assert_array_equal(dataset.images.reshape(3, -1), images)
    assert set(dataset.parts) == {Part.VALIDATION}


@reusing_fixtures
@given(at=st.integers(0, 60) | st.integers(0, 20_000), junk=st.binary(max_size=4), cut=st.integers(0, 4))
def test_damage_never_drops_a_row_or_crashes(at, junk, cut, rows, tmp_path):
    content = text(rows[:4]).encode()
    (tmp_path / "a.csv").write_bytes(content[:at] + junk + content[at + cut :])
    try:
        assert len(read_csv(tmp_path / "a.csv")) == 3
    except FerjaxError as error:
        assert "a.csv" in str(error)


def test_limits(rows, write_csv, tmp_path, monkeypatch):
    path = write_csv(rows)
    packed = tmp_path / "a.csv.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setattr("ferjax.data.fer_csv._pixels", lambda rows: pytest.fail("pixels were parsed"))
    with pytest.raises(FerjaxError, match="row 2: longer than the limit"):
        load(None, write_csv([rows[0], ["0", "0 " * 60_000, "Training"]], "long.csv"))
    monkeypatch.setattr(limits, "MAX_CSV_BYTES", path.stat().st_size - 1)
    for source in (path, packed):
        with pytest.raises(FerjaxError, match=r"limit of .* GB"):
            load(None, source)
    monkeypatch.setattr(limits, "MAX_ITEMS", 20)
    with pytest.raises(FerjaxError, match="limit of 20 rows"):
        load(None, packed)


@pytest.mark.slow
def test_memory_grows_only_by_the_pixels(rows, write_csv):
    def peak(repeats):
        path = write_csv(rows[:1] + rows[1:] * repeats)
        tracemalloc.start()
        try:
            read_csv(path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60) - peak(20) < 1.5 * (40 * 28 * 2304)
