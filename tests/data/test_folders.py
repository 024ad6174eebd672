import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from ferjax import FerjaxError
from ferjax.data import Part, load
from ferjax.inference.cropping import largest_face
from ferjax.inference.detection import load_detector


def resized(pixels, width, height):
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def described(dataset):
    return [(dataset.classes[label], Part(part)) for label, part in zip(dataset.labels, dataset.parts, strict=True)]


def test_kaggles_folders_give_the_official_parts(faces, save, tmp_path):
    places = ["train/{}/Training", "test/{}/PublicTest", "test/{}/PrivateTest"]
    for row, (image, label, part) in enumerate(zip(faces.images, faces.labels, faces.parts, strict=True)):
        save(image, f"archive/{places[part].format(faces.classes[label])}_{row}.png")
    zipped = shutil.make_archive(tmp_path / "kaggle", "zip", tmp_path, "archive")
    for source in (tmp_path / "archive", zipped):
        dataset = load(None, source)
        assert (dataset.name, dataset.classes) == ("fer2013", faces.classes)
        found = dict(zip(map(bytes, dataset.images), described(dataset), strict=True))
        assert found == dict(zip(map(bytes, faces.images), described(faces), strict=True))


@pytest.mark.parametrize(
    "expected",
    [
        {"Happy/a": ("happy", -1), "anger/a": ("angry", -1), "happiness/a": ("happy", -1)},
        {"Test/Cat/a": ("Cat", 2), "train/cat/a": ("Cat", 0), "train/개/a": ("개", 0), "val/cat/a": ("Cat", 1)},
        {"one/two/no/bob/a": ("no", -1), "one/two/yes/a": ("yes", -1)},
        {"happy/test/a": ("happy", 2), "sad/train/a": ("sad", 0)},
        {"test/happy/a": ("happy", 2)},
        {"happy/ann/a": ("happy", -1), "happy/bob/a": ("happy", -1)},
        {"test/sad/PublicTest_1": ("sad", 2), "val/sad/Training_1": ("sad", 1)},  # split anew by their owner
    ],
)
def test_layouts(expected, faces, save, tmp_path):
    for image, name in zip(faces.images, expected, strict=False):
        path = save(image, f"{name}.PNG")
        for stray in (".DS_Store", "Thumbs.db", "._a.jpg"):
            path.with_name(stray).write_bytes(b"stray")
    assert described(load(None, tmp_path)) == list(expected.values())


def test_loose_images_are_counted_and_a_looping_link_is_harmless(faces, save, tmp_path):
    for name in ("train/happy/a", "train/sad/a", "test/unlabelled", "preview"):
        save(faces.images[0], f"{name}.png")
    (tmp_path / "train/sad/up").symlink_to(tmp_path)
    dataset = load(None, tmp_path)
    assert (len(dataset), dataset.notes) == (2, ("2 images have no class and are left out.",))
    save(faces.images[1], "train/sad/b.png")
    assert len(load(None, tmp_path)) == 3


def test_tables_beside_class_folders_do_not_hide_them(faces, vote_rows, save, write_csv, tmp_path):
    save(faces.images[0], "happy/a.png")
    write_csv(vote_rows, "fer2013new.csv")
    write_csv([["file", "label"]], "train.csv")
    assert described(load("fer2013", tmp_path)) == [("happy", -1)]


def test_faults(faces, save, tmp_path):
    with pytest.raises(FerjaxError, match="holds no images"):
        load(None, tmp_path)
    for name in ("ann/happy/a", "bob/happy/a", "bob/sad/a"):
        save(faces.images[0], f"{name}.png")
    with pytest.raises(FerjaxError, match="is the class 'ann', or the expression"):
        load(None, tmp_path)
    for name in ("happy/b.jpg", "sad/c.jpg"):
        (tmp_path / "bob" / name).write_bytes(b"broken")
    with pytest.raises(FerjaxError, match=r"b\.jpg: not an image.*\n1 more cannot be read: sad/c\.jpg"):
        load(None, tmp_path / "bob")


def test_photos_are_cropped_as_at_prediction(portrait, save, tmp_path):
    photos = [portrait, resized(portrait, 512, 600), portrait[:, ::-1].copy()]
    for photo, name in zip(photos, ("happy/a", "happy/b", "sad/a"), strict=True):
        save(photo, f"{name}.png")
    save(np.full((200, 200, 3), 90, np.uint8), "happy/wall.png")
    dataset = load(None, tmp_path)
    np.testing.assert_array_equal(dataset.images, [largest_face(photo, load_detector()) for photo in photos])
    assert dataset.index.tolist() == [0, 1, 3]
    assert "1 of 4 photos had no face and are left out: happy/wall.png" in dataset.notes
    save(np.full((200, 900, 3), 90, np.uint8), "fear/wall.png")
    with pytest.raises(FerjaxError, match="no face in any photo of 'fear'"):
        load(None, tmp_path)


def test_another_detector_crops_again(portrait, save, tmp_path, monkeypatch):
    save(portrait, "happy/a.png")
    load(None, tmp_path)
    other = SimpleNamespace(name="other", detect=load_detector().detect)
    monkeypatch.setattr("ferjax.inference.detection.load_detector", lambda: other)
    assert load(None, tmp_path).notes == ("Faces were looked for with the detector other.",)


def test_tight_crops_of_any_size_are_all_kept(faces, portrait, save, tmp_path):
    sizes = [(64, 64), (100, 100), (96, 112), (224, 224), (32, 32)]
    originals = [largest_face(portrait, load_detector()), *faces.images[:3], np.zeros((48, 48), np.uint8)]
    for number, (image, size) in enumerate(zip(originals, sizes, strict=True)):
        save(resized(image, *size), f"happy/{number}.png")
    dataset = load(None, tmp_path)
    assert np.abs(dataset.images - np.array(originals, float)).mean(axis=(1, 2)).max() < 4


def test_subjects_from_file_names(faces, portrait, save, tmp_path):
    names = ("anger/S010_004_00000017", "anger/S011_004_00000017", "happy/S010_006_00000013")
    for image, name in zip(faces.images, names, strict=False):
        save(image, f"ck/{name}.png")
    dataset = load(None, tmp_path / "ck")
    assert (dataset.name, dataset.subjects.tolist()) == ("ckplus", [0, 1, 0])

    for name in ("KA.AN1.39", "KA.SU2.37", "YM.NE1.49"):
        save(portrait, f"flat/jaffedbase/{name}.tiff")
    (tmp_path / "flat/jaffedbase/ratings.csv").write_text("name,rating")
    for source in ("flat", "flat/jaffedbase"):
        dataset = load(None, tmp_path / source)
        assert (dataset.name, dataset.subjects.tolist()) == ("jaffe", [0, 0, 1])
        assert [label for label, _ in described(dataset)] == ["angry", "surprise", "neutral"]


def test_ckplus_as_distributed(faces, save, tmp_path):
    for number, (subject, sequence) in enumerate([("S005", "001"), ("S005", "002"), ("S010", "001")]):
        for frame in range(5):
            name = f"cohn-kanade-images/{subject}/{sequence}/{subject}_{sequence}_{frame + 1:08}.png"
            save(faces.images[5 * number + frame], name)
    with pytest.raises(FerjaxError, match="not its labels"):
        load(None, tmp_path)
    for subject, label in (("S005", 2), ("S010", 7)):
        (folder := tmp_path / "Emotion" / subject / "001").mkdir(parents=True)
        (folder / f"{subject}_001_00000005_emotion.txt").write_text(f"   {label}.0000000e+00\n")
    for source in (tmp_path, tmp_path / "cohn-kanade-images"):
        dataset = load(None, source)
        np.testing.assert_array_equal(dataset.images, faces.images[[2, 3, 4, 12, 13, 14]])
        assert [label for label, _ in described(dataset)] == ["contempt"] * 3 + ["surprise"] * 3
        assert (dataset.name, dataset.subjects.tolist()) == ("ckplus", [0, 0, 0, 1, 1, 1])


def test_mmi_sessions(portrait, tmp_path):
    for session, (name, emotion) in enumerate([("S001-001", 4), ("S001-002", 9), ("S032-001", 1)]):
        (folder := tmp_path / "Sessions" / str(session)).mkdir(parents=True)
        (folder / f"{name}.xml").write_text(f'<Coding><Metatag Name="Emotion" Value="{emotion}"/></Coding>')
        with av.open(folder / f"{name}.avi", "w") as video:
            stream = video.add_stream("mpeg4", 25, width=256, height=300, bit_rate=10**7)
            for number in range(7):  # only the middle frames show a face
                pixels = portrait * np.uint8(2 <= number <= 4)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            video.mux(stream.encode())
    dataset = load("mmi", tmp_path)
    assert [label for label, _ in described(dataset)] == ["happy"] * 3 + ["angry"] * 3
    assert (dataset.name, dataset.subjects.tolist()) == ("mmi", [0, 0, 0, 1, 1, 1])
