import http.server
import logging
import math
import shutil
import threading
import time

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image

import ferjax
from ferjax import FerjaxError
from ferjax.cli import main
from ferjax.data import downloads
from ferjax.data.sources import find_local
from ferjax.faces import detection
from ferjax.faces.cascade import Cascade
from ferjax.faces.cropping import EYE_DISTANCE, EYE_HEIGHT
from ferjax.faces.geometry import Square, cut
from ferjax.files import cache_directory
from tests.faces import largest_face


def centre(face):
    x, y, width, height = face.box
    return x + width / 2, y + height / 2


def inside(face, image):
    x, y, width, height = face.box
    return 0 <= x < x + width <= image.shape[1] and 0 <= y < y + height <= image.shape[0]


def test_the_portrait_has_one_face(either_detector, scenes):
    (face,) = either_detector(scenes.portrait)
    assert math.dist(centre(face), scenes.nose) < 6
    assert (face.score is None) == (either_detector.detector.name == "cascade")


@pytest.mark.parametrize(
    "picture", [skimage.data.coffee(), np.zeros((1, 1), np.uint8), np.zeros((2, 4000), np.uint8)], ids=range(3)
)
def test_no_face_is_an_empty_result(either_detector, picture):
    assert either_detector(picture) == []


@pytest.mark.parametrize(
    ("scores", "is_face"),
    [
        ([0.9], True),
        ([0.82, 0.8], True),
        ([0.82, 0.6], False),
        ([0.82, None], False),
        ([0.79, 0.6, None, 0.85], True),  # the best look stands, though the later ones lost the face
        ([0.6, 0.6, 0.6], False),
    ],
)
def test_a_doubtful_face_must_be_one_in_the_mirror_too(yunet, recognizer, scenes, monkeypatch, scores, is_face):
    """`scores` are the network's answers in turn: to each close look, and then to the mirror image."""
    detector, answers = recognizer.detector, iter(scores)
    (found,) = detector.detect(scenes.portrait)
    _, points = detector.look(scenes.portrait, found.square, 0.5)
    monkeypatch.setattr(detector, "_read", lambda *_: (score := next(answers)) and (score, points))
    assert (detector.confirm(scenes.portrait, found.square) is not None) == is_face
    assert list(answers) == []


def test_the_crop_puts_the_eyes_where_fer2013_has_them(either_detector, scenes):
    """Her pupils were read off the picture."""
    (found,) = either_detector.detector.detect(scenes.portrait)
    for side, pupil in ((-1, (204, 102)), (1, (247, 104))):
        assert math.dist(found.square.offset(side * EYE_DISTANCE / 2, EYE_HEIGHT - 0.5), pupil) < 6


def test_training_photos_are_cropped_as_for_prediction(recognizer, scenes):
    photo = scenes.frame((100, 130, 60), (330, 130, 120))
    small, large = recognizer(photo)
    probabilities = recognizer.classify([largest_face(photo, recognizer.detector)])[0]
    assert probabilities == pytest.approx(list(large.probabilities.values()), abs=1e-6)
    assert small.box[2] < large.box[2]
    assert largest_face(scenes.frame(), recognizer.detector) is None


def test_cutting_agrees_with_pillow(scenes):
    assert np.array_equal(cut(scenes.portrait, Square(224, 124, 48), 48), scenes.portrait[100:148, 200:248])
    turned = Image.fromarray(scenes.portrait).rotate(20, Image.Resampling.BILINEAR, center=(224, 116))
    expected = np.asarray(turned.crop((152, 44, 296, 188)).reduce(3), int)
    assert np.abs(cut(scenes.portrait, Square(224, 116, 144, math.radians(20)), 48) - expected).mean() < 1


def test_cutting_from_the_far_end_of_a_panorama_and_past_its_edge(scenes):
    strip = scenes.portrait[60:180]
    panorama = np.pad(strip, ((0, 0), (40_000, 0), (0, 0)))
    for x, y in ((224, 60), (500, 0), (700, -200)):
        near, far = (cut(image, Square(x + left, y, 96, 0.3), 48) for image, left in ((strip, 0), (panorama, 40_000)))
        assert np.abs(near.astype(int) - far).max() <= 1
    assert np.all(far == strip[0, -1])


def test_the_network_agrees_with_opencv(yunet, recognizer, scenes):
    reference = cv2.FaceDetectorYN.create(str(yunet), "", (512, 512)).detect(scenes.portrait[..., ::-1].copy())[1][0]
    scores, points = recognizer.detector._run(scenes.portrait, 0.5)
    middle, size, *landmarks = points[scores.argmax()]
    assert np.r_[middle - size / 2, size, *landmarks, scores.max()] == pytest.approx(reference, abs=0.01)


@pytest.mark.parametrize("degrees", [-40, -25, 25, 40])
def test_a_tilted_face_is_found_and_set_upright(yunet, recognizer, scenes, degrees):
    tilted = np.asarray(Image.fromarray(scenes.portrait).rotate(degrees, Image.Resampling.BICUBIC, center=scenes.nose))
    (upright,), (found,) = recognizer.detector.detect(scenes.portrait), recognizer.detector.detect(tilted)
    assert math.degrees(upright.square.tilt - found.square.tilt) == pytest.approx(degrees, abs=5)
    assert found.square.side == pytest.approx(upright.square.side, rel=0.06)


@pytest.mark.parametrize("part", [np.s_[:, 200:], np.s_[:, :250], np.s_[88:], np.s_[:155]])
def test_a_face_cut_by_the_edge(yunet, recognizer, scenes, part):
    (face,) = recognizer(scenes.portrait[part])
    assert inside(face, scenes.portrait[part])


@pytest.mark.parametrize("part", [np.s_[61:171, 141:306], np.s_[72:168, 192:256]])
def test_a_face_filling_24_megapixels(yunet, recognizer, scenes, part):
    zoom = math.sqrt(24e6 / scenes.portrait[part][..., 0].size)
    photo = cv2.resize(scenes.portrait[part], None, fx=zoom, fy=zoom)
    (face,) = recognizer(photo)
    assert inside(face, photo)
    assert face.box[2] > 3400


@pytest.mark.parametrize(("size", "side"), [((640, 360), 20), ((1920, 1080), 28), ((4000, 3000), 40)])
def test_fifty_small_faces(yunet, recognizer, scenes, size, side):
    places = [((column + 0.5) * size[0] / 10, (row + 0.5) * size[1] / 5) for column in range(10) for row in range(5)]
    photo, tile = scenes.frame(size=size), scenes.frame((side, side, side), size=(2 * side, 2 * side))
    for x, y in places:
        photo[int(y) - side : int(y) + side, int(x) - side : int(x) + side] = tile
    faces = recognizer(photo)
    assert len(faces) == 50
    assert all(min(math.dist(centre(face), place) for face in faces) < side / 4 for place in places)


def test_min_face_both_finds_and_leaves_out_small_faces(yunet, model, scenes):
    photo = scenes.frame((700, 900, 600), (2200, 400, 30), size=(3000, 2000))
    assert [len(ferjax.Recognizer(model, min_face=side)(photo)) for side in (24, 100, 900)] == [2, 1, 0]


def test_a_large_face_does_not_hide_small_ones(yunet, recognizer, scenes):
    photo = scenes.frame((700, 900, 600), size=(3000, 2000))
    for x, side in ((1600, 48), (2400, 36)):
        photo[300:400, x : x + 100] = scenes.frame((50, 50, side), size=(100, 100))
    assert len(recognizer(photo)) == 3
    assert len(recognizer.follower()(photo, 0)) == 3


def test_min_face_keeps_the_faces_of_just_that_size(yunet, model, scenes):
    photo = np.hstack([scenes.frame((50 + step / 4, 50, 48), size=(100, 100)) for step in range(4)])
    largest = max(face.box[2] for face in ferjax.Recognizer(model)(photo))
    assert [len(ferjax.Recognizer(model, min_face=round(largest * by))(photo)) for by in (1.06, 1.4)] == [4, 0]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_on_its_side_or_upside_down_has_the_upright_faces(either_detector, scenes, turns):
    photo = scenes.frame((80, 90, 70), (230, 100, 100), size=(320, 200))
    upright, turned = either_detector(photo), either_detector(np.rot90(photo, turns))
    for face, other in zip(upright, sorted(turned, key=lambda face: face.box[2]), strict=True):
        assert other.probabilities == pytest.approx(face.probabilities, abs=0.01)
        mask = np.zeros(photo.shape[:2], bool)
        mask[face.box[1] : face.box[1] + face.box[3], face.box[0] : face.box[0] + face.box[2]] = True
        assert math.dist(centre(other), np.argwhere(np.rot90(mask, turns)).mean(axis=0)[::-1]) < 2
    crop = largest_face(np.rot90(photo, turns), either_detector.detector)
    assert np.abs(crop.astype(int) - largest_face(photo, either_detector.detector)).mean() < 2


def test_someone_upside_down_among_upright_people(yunet, recognizer, scenes):
    head = scenes.frame((100, 100, 100), size=(200, 200))
    faces = recognizer.detector.detect(np.hstack([head, np.rot90(head, 2), head]))
    assert [face.square.turns for face in faces] == [0, 2, 0]


@pytest.mark.parametrize("place", [(-18, 135), (498, 135), (380, 282)])
def test_half_a_face_at_the_edge_of_a_group(yunet, recognizer, scenes, place):
    photo = scenes.frame((240, 130, 90), (*place, 120))
    assert len(recognizer(photo)) == 2
    follow = recognizer.follower()
    assert [[face.track for face in follow(photo, time)] for time in (0, 0.04, 0.08)] == [[1, 2]] * 3


@pytest.mark.parametrize("degrees", [-22, 22])
def test_the_cascade_finds_a_tilted_face_at_the_edge(scenes, degrees):
    tilted = np.asarray(Image.fromarray(scenes.portrait).rotate(degrees, Image.Resampling.BICUBIC, center=scenes.nose))
    (found,) = Cascade().detect(tilted[:220, 184:400])
    assert math.dist((found.square.x + 184, found.square.y), scenes.nose) < 12


def test_real_photos_have_the_faces_that_their_names_say(real_data, either_detector):
    recognizer = either_detector
    numbers = {"no": 0, "one": 1, "two": 2, "five": 5}
    photos = sorted((real_data / "photos").iterdir())
    assert [len(recognizer(photo)) for photo in photos] == [numbers[photo.name.split("_")[0]] for photo in photos]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A local stand-in for Hugging Face, which answers with `hub.content`, or never if that is None."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers.get("Authorization")))
            if server.content is None:
                over.wait()
                return
            self.send_response(200 if server.content else 404)
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    server, over = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.requests, server.content, server.warnings = [], None, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.delenv("FERJAX_DETECTOR", raising=False)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_TOKEN", "not-to-be-sent")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("FERJAX_CACHE", str(tmp_path))
    handler = logging.Handler()
    handler.emit = lambda record: server.warnings.append(record.getMessage())
    monkeypatch.setattr(detection.logger, "handlers", [handler])
    yield server
    over.set()
    server.shutdown()
    server.server_close()


def test_yunet_is_fetched_once_and_again_if_the_cache_is_damaged(yunet, hub, tmp_path):
    hub.content = yunet.read_bytes()
    assert [detection.load_detector().name for _ in range(2)] == ["yunet", "yunet"]
    assert hub.requests == [("/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx", None)]
    for cached in tmp_path.rglob("*.onnx"):
        cached.write_bytes(b"torn")
    assert detection.load_detector().name == "yunet"
    assert (len(hub.requests), hub.warnings) == (2, [])


@pytest.mark.parametrize("content", [b"another file", b"", None], ids=["checksum", "missing", "silent"])
def test_the_cascade_serves_with_one_line_and_no_long_wait(hub, tmp_path, monkeypatch, content):
    monkeypatch.setattr(detection, "_DEADLINE", 2)
    hub.content, began = content, time.monotonic()
    assert detection.load_detector().name == "cascade"
    assert time.monotonic() - began < 8
    assert len(hub.warnings) == 1
    assert "cascade" in hub.warnings[0]
    assert not list(tmp_path.rglob("*.onnx"))


def test_a_cache_that_cannot_be_written_costs_no_faces(yunet, hub, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FERJAX_CACHE", str(tmp_path / "file" / "cache"))
    hub.content = yunet.read_bytes()
    assert detection.load_detector().name == "yunet"


def test_what_is_fetched_serves_offline(yunet, hub, tmp_path, monkeypatch, capsys):
    def download(name):
        (path := cache_directory("downloads") / name).touch()
        return path

    monkeypatch.delenv("FERJAX_DATA", raising=False)
    monkeypatch.setattr(downloads, "fer2013", lambda: download("fer2013.csv"))
    monkeypatch.setattr(downloads, "ferplus", lambda: download("fer2013new.csv"))
    hub.content = yunet.read_bytes()
    assert main(["fetch"]) == 0
    assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()] == [
        "detector",
        "fer2013",
        "ferplus",
    ]
    monkeypatch.setenv("FERJAX_CACHE", str(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (detection.load_detector().name, len(hub.requests)) == ("yunet", 1)
    assert find_local("ferplus").name == "fer2013new.csv"


def test_a_fetch_that_fails_says_so(hub, capsys):
    hub.content = b"another file"
    assert (main(["fetch", "detector"]), "wrong checksum" in capsys.readouterr().err) == (1, True)
    assert (main(["fetch", "detecter"]), "Did you mean 'detector'" in capsys.readouterr().err) == (1, True)


def test_offline_means_no_request(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (detection.load_detector().name, hub.requests) == ("cascade", [])


def test_a_wrong_detector_file_is_an_error(monkeypatch, model, tmp_path):
    for path, cause in ((model, "another checksum"), (tmp_path / "absent.onnx", "not a file")):
        monkeypatch.setenv("FERJAX_DETECTOR", str(path))
        with pytest.raises(FerjaxError, match=cause):
            detection.load_detector()
