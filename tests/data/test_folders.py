import os
import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from ferjax import FerjaxError
from ferjax.data import Part, load
from ferjax.data.framing import Cropper
from ferjax.faces.cascade import Cascade
from ferjax.faces.cropping import crop_face, resize_crop
from ferjax.faces.detection import load_detector
from ferjax.faces.geometry import Detection, Square
from tests.faces import largest_face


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


def test_whatever_is_left_out_is_counted(faces, save, tmp_path):
    for name in ("train/happy/a", "train/sad/a", "test/unlabelled", "preview", "plots/loss", "train/sad/.b"):
        save(faces.images[0], f"{name}.png")
    for name in ("train/fear/a.mp4", os.fsdecode(b"caf\xe9.txt"), ".DS_Store", "train/Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"other")
    os.mkfifo(tmp_path / "train/sad/pipe.png")
    (tmp_path / "train/sad/up").symlink_to(tmp_path.parent)
    for _ in ("parsed", "cached"):
        dataset = load(None, tmp_path)
        assert described(dataset) == [("happy", 0), ("sad", 0)]
        assert dataset.notes == (
            "Images in no class folder are left out (3): preview.png, plots/loss.png, test/unlabelled.png",
            "Files that are not named as images are left out (2): caf\\xe9.txt, train/fear/a.mp4",
            "Hidden files and folders are left out (1): train/sad/.b.png",
            "Pipes and devices are left out (1): train/sad/pipe.png",
            "Second ways, through links, to the same folder are left out (1): train/sad/up",
        )
    save(faces.images[1], "train/sad/b.png")
    assert len(load(None, tmp_path)) == 3


def test_later_pages_are_counted(faces, tmp_path):
    first, second = map(Image.fromarray, faces.images[:2])
    (tmp_path / "happy").mkdir()
    for name in ("a.gif", "b.tif"):
        first.save(tmp_path / "happy" / name, save_all=True, append_images=[second])
    dataset = load(None, tmp_path)
    np.testing.assert_array_equal(dataset.images, faces.images[[0, 0]])
    assert dataset.notes == ("The later pages or frames of some files are left out (2): happy/a.gif, happy/b.tif",)


def test_rarer_image_formats(faces, save, tmp_path):
    suffixes = ("jp2", "jpe", "pbm", "pnm", "tga")
    for image, suffix in zip(faces.images, suffixes, strict=False):
        save(image, f"happy/a.{suffix}")
    assert np.abs(load(None, tmp_path).images - faces.images[:5].astype(float)).mean(axis=(1, 2)).max() < 8


@pytest.mark.parametrize(
    ("real", "links"),
    [
        ("set/happy", {"favourites": "happy"}),
        ("set/happy", {"again/happy": "happy", "fear": "happy"}),
        ("set/happy", {"favourites/a.png": "happy/a.png"}),
        ("set/4", {"happy": "4"}),
        ("set/all", {"happy/a.png": "all/a.png"}),
        ("disk/happy", {"favourites": "../disk/happy", "happy": "../disk/happy"}),
        ("disk/4", {"favourites": "../disk/4", "happy": "../disk/4"}),
    ],
)
def test_links_neither_rename_nor_double_a_class(real, links, faces, save, tmp_path):
    save(faces.images[0], f"{real}/a.png")
    save(faces.images[1], "set/sad/a.png")
    for name, target in links.items():
        (tmp_path / "set" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "set" / name).symlink_to(tmp_path / "set" / target)
    dataset = load(None, tmp_path / "set")
    assert described(dataset) == [("happy", -1), ("sad", -1)]
    assert "through links" in dataset.notes[0]


def test_links_that_cannot_be_settled(faces, save, tmp_path):
    photo = save(faces.images[0], "calm/a.png")
    link = save(faces.images[1], "tense/a.png").with_name("b.png")
    link.symlink_to(photo)
    with pytest.raises(FerjaxError, match="one file into the classes calm, tense"):
        load(None, tmp_path)
    photo.unlink()
    with pytest.raises(FerjaxError, match=r"tense/b\.png: is a link to .*calm/a\.png, which is not there"):
        load(None, tmp_path)


def test_tables_beside_class_folders_do_not_hide_them(faces, vote_rows, save, write_csv, tmp_path):
    save(faces.images[0], "happy/a.png")
    write_csv(vote_rows, "fer2013new.csv")
    write_csv([["file", "label"]], "train.csv")
    assert described(load("fer2013", tmp_path)) == [("happy", -1)]


def test_faults(faces, save, tmp_path):
    with pytest.raises(FerjaxError, match="holds no images"):
        load(None, tmp_path)
    for name in ("bob/happy/a", "bob/sad/a"):
        save(faces.images[0], f"{name}.png")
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
    monkeypatch.setattr("ferjax.faces.detection.load_detector", lambda: other)
    assert load(None, tmp_path).notes == ("Faces were looked for with the detector other.",)


def test_tight_crops_of_any_size_are_all_kept(faces, portrait, save, tmp_path):
    sizes = [(64, 64), (100, 100), (96, 112), (224, 224), (32, 32)]
    originals = [largest_face(portrait, load_detector()), *faces.images[:3], np.zeros((48, 48), np.uint8)]
    for number, (image, size) in enumerate(zip(originals, sizes, strict=True)):
        save(resized(image, *size), f"happy/{number}.png")
    dataset = load(None, tmp_path)
    assert np.abs(dataset.images - np.array(originals, float)).mean(axis=(1, 2)).max() < 4


@pytest.mark.parametrize("crop_size", [48, 100, 224])
@pytest.mark.parametrize("scene_size", [(320, 240), (240, 320), (224, 224)])
def test_small_photos_among_crops_are_not_squashed(crop_size, scene_size, portrait, save, tmp_path):
    crop = resized(largest_face(portrait, load_detector()), crop_size, crop_size)
    for number in range(6):
        save(crop, f"happy/{number}.png")
    scene = np.full((*scene_size[::-1], 3), 120, np.uint8)
    save(scene, "sad/wall.png")
    scene[20:170, 60:188] = resized(portrait, 128, 150)
    save(scene, "sad/scene.png")
    dataset = load(None, tmp_path)
    np.testing.assert_array_equal(dataset.images[:6], [resize_crop(crop)] * 6)
    np.testing.assert_array_equal(dataset.images[6], largest_face(scene, load_detector()))
    if scene_size == (crop_size, crop_size):  # nothing tells the wall from a crop whose face the detector missed
        assert len(dataset) == 8
        assert (
            "7 images were taken to be tight crops, and resized whole. The detector saw no face in" in dataset.notes[1]
        )
    else:
        assert "1 of 8 photos had no face and are left out: sad/wall.png" in dataset.notes


def test_among_crops_of_many_sizes_a_large_one_is_kept_with_no_face_seen(faces, save, tmp_path):
    for side in (20, 30, 40, 56):
        save(resized(faces.images[0], side, side), f"happy/{side}.png")
    save(np.zeros((120, 120), np.uint8), "happy/dark.png")
    assert len(load(None, tmp_path)) == 5


@pytest.mark.parametrize(("score", "cropped"), [(0.1, False), (0.8, True)])
def test_a_faint_sighting_by_the_cascade_does_not_cut_up_a_crop(score, cropped):
    small = Detection(Square(30, 30, 35), score)
    cascade = Cascade()
    cascade.scan = lambda rgb: []
    cascade.detect = lambda rgb, **_: [small] if rgb.any() else []
    cascade.inspect = lambda rgb, near: small if near == small.square else None
    rgb = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ferjax.faces.detection.load_detector", lambda: cascade)
        face = Cropper([np.zeros_like(rgb)]).crop(rgb)
    np.testing.assert_array_equal(face, crop_face(rgb, small.square) if cropped else resize_crop(rgb))


def test_other_faces_in_a_photo_are_counted(portrait, save, tmp_path):
    save(np.hstack([portrait] * 3), "happy/three.png")
    assert "1 photos show several faces, and all but the largest of each are left out." in load(None, tmp_path).notes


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


def test_jaffe_keeps_its_owners_split_and_sees_through_person_folders(faces, save, tmp_path):
    for name in ("split/test/KA.AN1.39", "split/train/YM.NE1.49", "people/one/KA.AN1.39", "people/two/YM.NE1.49"):
        save(faces.images[0], f"{name}.tiff")
    assert described(load(None, tmp_path / "split")) == [("angry", 2), ("neutral", 0)]
    assert described(load(None, tmp_path / "people")) == [("angry", -1), ("neutral", -1)]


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
        assert dataset.notes[0].startswith("Images that end no labelled sequence are left out (9)")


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
