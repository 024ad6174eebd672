"""Labels that are not folders' names: RAF-DB, AffectNet, a CSV of paths, `--classes` and arrays; at any size."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ferjax import FerjaxError
from ferjax.cli import main
from ferjax.data import Dataset, Part, load, storage
from ferjax.manifest import FaceShape

COLOUR = FaceShape(56, 3)
FACES = np.random.default_rng(0).integers(0, 256, (11, 56, 56, 3), np.uint8)
RAFDB = ["surprise", "fear", "disgust", "happy", "sad", "angry", "neutral"]
AFFECTNET = ["neutral", "happy", "sad", "surprise", "fear", "disgust", "angry", "contempt"]


def save(path, face):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(face).save(path, "png")  # whatever its suffix, so that the pixels stay exact


def names(dataset):
    return [dataset.classes[label] for label in dataset.labels]


def test_rafdb(tmp_path):
    stems = [f"train_{n:05}" for n in range(1, 6)] + ["test_0001", "test_0002"]
    for kind, first in (("basic", 1), ("compound", 5)):
        for number, stem in enumerate(stems):
            save(tmp_path / kind / "Image" / "aligned" / f"{stem}_aligned.jpg", FACES[number])
            save(tmp_path / kind / "Image" / "original" / f"{stem}.jpg", FACES[10])
        (table := tmp_path / kind / "EmoLabel" / "list_patition_label.txt").parent.mkdir()
        table.write_bytes("".join(f"{stem}.jpg {n}\r\n" for n, stem in enumerate(stems, first)).encode("utf-8-sig"))
    dataset = load(None, tmp_path, shape=COLOUR)
    assert (dataset.name, names(dataset), dataset.parts.tolist()) == ("rafdb", RAFDB, [0] * 5 + [2] * 2)
    np.testing.assert_array_equal(dataset.images, FACES[:7])
    (tmp_path / "basic" / "Image" / "aligned" / "test_0001_aligned.jpg").unlink()
    with pytest.raises(FerjaxError, match=r"row 6: there is no image 'test_0001.jpg'"):
        load(None, tmp_path)


@pytest.mark.parametrize("layout", ["crops", "tables"])
def test_affectnet_is_tested_on_its_validation_set(tmp_path, layout):
    tables = dict.fromkeys(
        ("training", "validation"), "subDirectory_filePath,face_x,face_y,face_width,face_height,expression\n"
    )
    for number, face in enumerate(FACES):
        if layout == "crops":
            folder = tmp_path / ("train_set" if number < 6 else "val_set")
            save(folder / "images" / f"{number}.jpg", face)
            (folder / "annotations").mkdir(exist_ok=True)
            np.save(folder / "annotations" / f"{number}_exp.npy", np.array(str(number)))
        else:
            save(
                tmp_path / "Manually_Annotated_Images" / "7" / f"{number}.jpg", np.pad(face, ((9, 30), (4, 20), (0, 0)))
            )
            tables["training" if number < 6 else "validation"] += f"7/{number}.jpg,4,9,56,56,{number}\n"
    for name, text in tables.items() if layout == "tables" else ():
        (tmp_path / f"{name}.csv").write_text(text)
    dataset = load(None, tmp_path, shape=COLOUR)
    assert (dataset.name, names(dataset), dataset.parts.tolist()) == ("affectnet", AFFECTNET, [0] * 6 + [Part.TEST] * 2)
    np.testing.assert_array_equal(dataset.images, FACES[:8])
    assert "validation set is the test" in " ".join(dataset.notes) and "no face are left out (3)" in " ".join(
        dataset.notes
    )


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    for number, face in enumerate(FACES):
        save(root / "my images" / f"é {number}.png", face)
    return root


@given(st.permutations(["File", "Label", "split", "note"]), st.sampled_from(",;\t"), st.sampled_from("/\\"), st.data())
def test_a_csv_of_paths_however_it_is_saved(pictures, columns, separator, slash, data):
    spelt = data.draw(st.lists(st.sampled_from(["Happy", "happiness", "calm", "Calm", "3.0"]), min_size=4, max_size=4))
    rows = [
        {"File": f"my images{slash}é {n}.png", "Label": label, "split": ("train", "Test")[n % 2], "note": "x"}
        for n, label in enumerate(spelt)
    ]
    lines = [columns, *([row[column] for column in columns] for row in rows)]
    (pictures / "list.csv").write_text("\r\n".join(map(separator.join, lines)), "utf-8-sig")
    dataset = load(None, pictures / "list.csv", shape=COLOUR)
    assert [name.lower() for name in names(dataset)] == [
        {"h": "happy", "c": "calm", "3": "3"}[s[0].lower()] for s in spelt
    ]
    assert len(dataset.classes) == len({label[0].lower() for label in spelt})
    assert dataset.parts.tolist() == [0, 2, 0, 2]
    np.testing.assert_array_equal(dataset.images, FACES[:4])


@pytest.mark.parametrize(
    ("row", "cause"), [("gone.png,sad", "no file 'gone.png'"), ("my images/é 1.png,", "has no label")]
)
def test_a_bad_row_of_paths_is_named(pictures, row, cause):
    (pictures / "bad.csv").write_text(f"path,label\nmy images/é 0.png,happy\n{row}\n", "utf-8")
    with pytest.raises(FerjaxError, match=f"row 3: .*{cause}"):
        load(None, pictures / "bad.csv")


def test_tables_named_as_parts_list_the_images_beside_them(tmp_path):
    for number, part in enumerate(("train", "test")):
        save(tmp_path / part / "a.png", FACES[number])
        (tmp_path / f"{part}.csv").write_text(f"image,emotion\n{part}/a.png,{RAFDB[number]}\n")
    dataset = load(None, tmp_path)
    assert dict(zip(names(dataset), dataset.parts.tolist(), strict=True)) == {"surprise": 0, "fear": 2}


def test_numbered_folders_get_their_names(tmp_path, capsys):
    for number in range(1, 8):
        save(tmp_path / f"{number:02}" / "a.png", FACES[number])
    assert names(load(None, tmp_path, classes="rafdb")) == RAFDB
    assert names(load(None, tmp_path, classes="1=a,2=a,3=Joy,4=,5=,6=,7=")) == ["a", "a", "happy"]
    for classes, cause in (("fer2013", "no name for 07"), ("rafbd", "Did you mean 'rafdb'"), ("1=a,1=b", "once")):
        with pytest.raises(FerjaxError, match=cause):
            load(None, tmp_path, classes=classes)
    assert main(["evaluate", "nano", "--data", str(tmp_path)]) == 1
    assert "--classes" in capsys.readouterr().err
    assert main(["evaluate", "nano", "--data", str(tmp_path), "--classes", "rafdb"]) == 0


def test_a_csv_of_pixels_takes_another_numbering_and_size(rows, faces, write_csv):
    path = write_csv(rows)
    assert names(load(None, path)) == names(faces)
    dataset = load(None, path, shape=FaceShape(96, 3), classes="affectnet")
    assert names(dataset) == [AFFECTNET[label] for label in faces.labels]
    assert np.abs(dataset.images.reshape(28, 48, 2, 48, 6).mean((2, 4)) - faces.images).mean() < 2


def test_large_data_is_mapped_from_the_cache_and_is_the_same_data(tmp_path, monkeypatch):
    for number, face in enumerate(FACES):
        save(tmp_path / "ab"[number > 5] / f"{number:02}.png", face)
    monkeypatch.setattr(storage, "MOST_BYTES_IN_MEMORY", 3 * FACES[0].nbytes)
    for dataset in (load(None, tmp_path, shape=COLOUR), load(None, tmp_path, shape=COLOUR)):
        assert dataset.images.filename.suffix == ".npy"
        np.testing.assert_array_equal(dataset.images, FACES)
    kept = dataset.keep_classes(["b"]).images
    assert isinstance(kept, np.memmap) and np.array_equal(kept, FACES[6:])
    assert load(None, tmp_path).images.shape == (11, 48, 48)


def test_arrays():
    dataset = Dataset.from_arrays(FACES[:3], [1, 0, 1], classes=["Sadness", "odd"], parts=["train", "val", "test"])
    assert (names(dataset), dataset.parts.tolist()) == (["odd", "sad", "odd"], [0, 1, 2])
    faults = {"must be uint8": (FACES / 255, "a" * 11), "as many labels": (FACES, [0, 1]), "uint8 ": (FACES[:, 1:], [])}
    for cause, arguments in faults.items():
        with pytest.raises(FerjaxError, match=cause):
            Dataset.from_arrays(*arguments)
    with pytest.raises(FerjaxError, match="label -1 is neither"):
        Dataset.from_arrays(FACES[:2], [0, -1], classes=["a", "b"])
