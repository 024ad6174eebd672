import contextlib
import itertools
import math
import subprocess
import sys
import threading
import tracemalloc
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

import ferjax
from ferjax import FerjaxError
from ferjax.faces import images
from ferjax.faces.video import read_frames
from ferjax.inference.pipeline import Pipeline
from ferjax.inference.results import Face, Result
from ferjax.jobs.timeline import Timeline
from ferjax.jobs.video_writer import VideoWriter

RAMP = [np.full((48, 64, 3), 10 * index, np.uint8) for index in range(20)]
UNEVEN = [0, *itertools.accumulate([0.02, 0.1, 0.033, 0.5] * 5)][:20]


def centre(face):
    return face.box[0] + face.box[2] / 2, face.box[1] + face.box[3] / 2


@pytest.mark.parametrize(
    ("name", "options", "times"),
    [
        ("ntsc.mp4", {"rate": Fraction(30000, 1001)}, [index * 1001 / 30000 for index in range(20)]),
        ("variable.mov", {"times": UNEVEN}, UNEVEN),
        ("variable.mkv", {"times": UNEVEN}, UNEVEN),
        ("sound: 소리 %d.MP4", {"sound": True}, [index / 25 for index in range(20)]),
        ("web.webm", {"codec": "libvpx"}, [index / 25 for index in range(20)]),
        ("old.avi", {"codec": "mpeg4"}, [index / 25 for index in range(20)]),
        ("reordered.avi", {}, [index / 25 for index in range(20)]),
        ("broadcast.ts", {}, [index / 25 for index in range(20)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_frame_comes_with_its_true_time(scenes, tmp_path, name, options, times):
    frames = list(read_frames(scenes.video(tmp_path / name, RAMP, **options)))
    assert [frame.index for frame in frames] == [round(frame.pixels.mean() / 10) for frame in frames] == list(range(20))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-5)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_rotation_tag_is_obeyed(scenes, tmp_path, rotation):
    upright = scenes.portrait[:160, 120:360]
    path = scenes.video(tmp_path / "phone.mov", [np.rot90(upright, -rotation // 90)] * 3, rotation=rotation)
    ours, opencvs = next(read_frames(path)).pixels, cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert np.abs(ours.astype(int) - upright).mean() < 6
    assert np.abs(ours.astype(int) - opencvs).mean() < 3


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_a_video_cut_short_gives_its_frames_and_then_an_error(scenes, tmp_path, name):
    noise = list(np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8))
    path = scenes.video(tmp_path / name, noise, options={"movflags": "faststart"} if name == "cut.mp4" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(FerjaxError, match=rf"{name}.*frame \d+"):
        frames.extend(read_frames(path))
    assert 10 < len(frames) < 30


def test_frames_past_the_limit_are_refused(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(FerjaxError, match="64x48 is larger than the limit"):
        next(read_frames(scenes.video(tmp_path / "large.mp4", RAMP)))


@pytest.fixture(scope="module")
def clip(scenes, tmp_path_factory):
    return scenes.video(tmp_path_factory.mktemp("clip") / "clip.mp4", RAMP).read_bytes()


@given(st.data())
def test_a_damaged_video_gives_frames_or_an_error(clip, tmp_path_factory, data):
    content, path = bytearray(clip), tmp_path_factory.mktemp("damaged") / "clip.mp4"
    for _ in range(4):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    with contextlib.suppress(FerjaxError):
        for frame in read_frames(path):
            assert math.isfinite(frame.time)
            assert frame.pixels.shape[2] == 3


@pytest.mark.parametrize("name", ["talk.mp4", "talk.mkv", "talk.avi"])
def test_a_title_that_is_not_utf8_does_not_stop_a_video(predict, tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        container.metadata["comment"] = stream.metadata["title"] = "caf???"
        for frame in (av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8)), None):
            container.mux(stream.encode(frame))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"caf???", "cafééé".encode("latin-1")))
    assert predict(name, "--cropped", "--annotate", "seen")[0] == 0
    assert len(list(tmp_path.glob("seen/*.mp4"))) == 1


def test_a_written_video_keeps_uneven_times_and_takes_odd_sizes(tmp_path):
    writer = VideoWriter(tmp_path / "out.mp4", 63, 47)
    for time, frame in zip(UNEVEN, RAMP, strict=True):
        writer.write(time, frame[:47, :63].copy())
    writer.close()
    with av.open(tmp_path / "out.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(UNEVEN, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "sound"),
    [("talk.mov", True), ("talk.mkv", True), ("talk.ts", True), ("raw.mov", "pcm_s16le"), ("a.mkv", "flac")],
)
def test_an_annotated_video_keeps_the_sound(predict, scenes, tmp_path, name, sound):
    scenes.video(tmp_path / name, RAMP, sound=sound)
    assert predict(name, "--cropped", "--annotate", "seen")[0] == 0
    with av.open(next(tmp_path.glob("seen/*.mp4"))) as container:
        assert 0.7 < sum(frame.samples / frame.rate for frame in container.decode(audio=0)) < 1.2


def test_joined_recordings_keep_their_own_sizes_and_a_running_time(predict, scenes, tmp_path):
    parts = [
        scenes.video(tmp_path / "part.ts", [np.full((height, 64, 3), 200, np.uint8)] * 5).read_bytes()
        for height in (48, 96)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = list(read_frames(tmp_path / "joined.ts"))
    assert [frame.pixels.shape[:2] for frame in frames] == [(48, 64)] * 5 + [(96, 64)] * 5
    assert [frame.time for frame in frames] == pytest.approx([index / 25 for index in range(10)])
    assert predict("joined.ts", "--annotate", "seen")[0] == 0
    *_, last = read_frames(tmp_path / "seen/joined.ts.annotated.mp4")
    assert np.count_nonzero(last.pixels[24, :, 0] > 100) == 32  # the rest is bars


def test_a_broadcast_that_changes_its_pixels_shape(tmp_path):
    with (tmp_path / "tv.ts").open("wb") as file:
        for aspect in (1, 2):
            with av.open(file, "w", format="mpegts") as container:
                stream = container.add_stream("libx264", rate=25, width=64, height=48, options={"bf": "0"})
                stream.codec_context.sample_aspect_ratio = Fraction(aspect)
                for pixels in RAMP:
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                container.mux(stream.encode())
    widths = [frame.pixels.shape[1] for frame in read_frames(tmp_path / "tv.ts")]
    assert (widths[:10], widths[-10:]) == ([64] * 10, [128] * 10)


@pytest.fixture(scope="module")
def strangers(scenes):
    """Frames with one face each in the same place: hers, and three of scikit-image's from Labeled Faces in the Wild."""
    frames = [scenes.frame((100, 90, 80), size=(200, 180)) for _ in range(4)]
    for frame, face in zip(frames[1:], skimage.data.lfw_subset()[:3], strict=True):
        frame[48:132, 58:142] = cv2.resize(face * 255, (84, 84), interpolation=cv2.INTER_CUBIC).clip(0, 255)[..., None]
    return frames


@pytest.mark.parametrize("gap", [0, 3])
def test_people_who_follow_one_another_share_no_number_and_no_average(either_detector, model, strangers, gap):
    smooth, raw = (ferjax.Recognizer(model, smoothing=seconds).follower() for seconds in (5, 0))
    clock = itertools.count(0, 0.25)

    def follow(frame, time):
        return smooth(frame, time) + raw(frame, time)

    for number, frame in enumerate(strangers, 1):
        (first, unsmoothed), _, (last, _) = (follow(frame, next(clock)) for _ in range(3))
        assert first.track == last.track == number
        assert first.probabilities == unsmoothed.probabilities
        for _ in range(gap):
            follow(np.full_like(frame, 120), next(clock))


def test_a_dissolve_ends_a_number(yunet, recognizer, strangers):
    follow = recognizer.follower()
    frames = (cv2.addWeighted(strangers[0], 1 - share, strangers[1], share, 0) for share in np.linspace(0, 1, 26))
    numbers = [face.track for index, frame in enumerate(frames) for face in follow(frame, index / 25)]
    assert numbers[0] == numbers[5] != numbers[-1]


def test_a_hand_before_half_a_face_does_not(yunet, recognizer, strangers):
    follow, hidden = recognizer.follower(), cv2.circle(strangers[0].copy(), (60, 110), 36, (200, 150, 120), cv2.FILLED)
    story = [strangers[0]] * 8 + [hidden] * 3 + [strangers[0]] * 2
    assert {face.track for index, frame in enumerate(story) for face in follow(frame, index / 25)} == {1}


def test_a_video_on_its_side_is_followed_upright(yunet, recognizer, strangers):
    upright, turned = recognizer.follower(), recognizer.follower()
    for time in (0, 0.1, 0.2, 0.3):
        (face,), (other,) = upright(strangers[0], time), turned(np.rot90(strangers[0]), time)
        assert (other.track, other.probabilities) == (1, pytest.approx(face.probabilities, abs=0.01))


def test_frames_without_a_face_are_accounted_for(either_detector, scenes, tmp_path):
    frames = [scenes.frame((100, 90, 80), size=(240, 180))] * 8 + [scenes.frame(size=(240, 180))] * 8
    results = list(either_detector.video(scenes.video(tmp_path / "leaves.mp4", frames)))
    assert [(result.frame, len(result.faces)) for result in results] == [(index, index < 8) for index in range(16)]


def test_the_real_clips(yunet, real_data, recognizer):
    for name, total in (("one_face.mp4", 72), ("face_then_none.mov", 169)):
        tracks = [[face.track for face in result.faces] for result in recognizer.video(real_data / "videos" / name)]
        assert tracks == [[1]] * 72 + [[]] * (total - 72)


@pytest.mark.parametrize("rate", [5, 12, 30, 60])
def test_a_new_face_is_found_within_a_quarter_of_a_second(yunet, recognizer, scenes, rate):
    alone, joined = scenes.frame((100, 130, 90)), scenes.frame((100, 130, 90), (350, 130, 70))
    follow = recognizer.follower()
    follow(alone, 0)  # the worst case: the whole frame has just been searched
    found = next(index for index in range(1, rate) if len(follow(joined, index / rate)) == 2)
    assert (found - 1) / rate <= 0.25


def test_a_tiny_face_in_an_empty_scene_is_found_within_a_second_or_so(yunet, recognizer, scenes):
    follow, tiny = recognizer.follower(), scenes.frame((900, 500, 30), size=(1920, 1080))
    assert follow(scenes.frame(size=(1920, 1080)), 0) == []
    assert [len(follow(tiny, time)) for time in (1.0, 1.04)] == [1, 1]


@pytest.mark.parametrize("steps", [25, 75])
@pytest.mark.parametrize(("twins", "turn_back"), [(True, False), (False, False), (False, True)])
def test_numbers_stay_with_two_people_who_meet(yunet, recognizer, scenes, twins, turn_back, steps):
    other = scenes.head if twins else (scenes.head[:, ::-1] * [0.75, 0.6, 0.55]).astype(np.uint8)
    follow, counts = recognizer.follower(), []
    for step, gap in enumerate(np.linspace(-150, 150, steps)):
        gap = -abs(gap) if turn_back else gap
        places = {1: (240 + gap, 130), 2: (240 - gap, 136)}
        faces = follow(scenes.frame((*places[1], 84, other), (*places[2], 90)), step / 25)
        counts.append(len(faces))
        if abs(gap) > 60:
            assert all(math.dist(centre(face), places[face.track]) < 20 for face in faces)
    assert (counts[0], min(counts), counts[-1]) == (2, 1, 2)


def test_a_number_outlasts_an_absence(yunet, recognizer, scenes):
    follow, here, gone = recognizer.follower(), scenes.frame((200, 130, 90)), scenes.frame()
    story = [(here, 0), (gone, 0.1), (here, 1.5), (gone, 1.6), (here, 9)]
    assert [[face.track for face in follow(*moment)] for moment in story] == [[1], [], [1], [], [1]]


@pytest.mark.parametrize("rate", [10, 50])
@pytest.mark.parametrize(("smoothing", "left"), [(0, 0), (0.2, math.exp(-1))])
def test_smoothing_is_an_exponential_average_in_seconds(scenes, rate, smoothing, left):
    answers = itertools.chain([[1.0, 0.0]], itertools.repeat([0.0, 1.0]))
    follow = Pipeline("ab", lambda _: np.array([next(answers)]), smoothing=smoothing).follower()
    faces = [follow(scenes.frame((100, 90, 80), size=(240, 180)), index / rate) for index in range(rate // 5 + 1)]
    assert faces[-1][0].probabilities["a"] == pytest.approx(left)


def test_leaving_a_video_early_leaves_no_thread(recognizer, scenes, tmp_path):
    path, before = scenes.video(tmp_path / "clip.mp4", RAMP), threading.active_count()
    results = recognizer.video(path)
    next(results)
    results.close()
    assert threading.active_count() <= before


def test_a_program_may_end_in_the_middle_of_a_video(model, scenes, tmp_path):
    script = "import sys, ferjax; results = ferjax.Recognizer(sys.argv[1]).video(sys.argv[2]); next(results)"
    path = scenes.video(tmp_path / "clip.mp4", [scenes.head] * 20)
    ended = subprocess.run([sys.executable, "-c", script, model, path], capture_output=True, text=True)
    assert (ended.returncode, "terminate" in ended.stderr) == (0, False)


def test_the_timeline_keeps_means_in_bounded_memory():
    timeline, picture = Timeline("ab", "long.mp4"), np.zeros((9, 9, 3), np.uint8)
    tracemalloc.start()
    for index in range(0, 20_000, 5):
        faces = [Face((0, 0, 9, 9), {"a": index % 2, "b": 1 - index % 2}, track=1)] if index < 16_000 else []
        timeline.add(picture, Result("long.mp4", faces, index, index / 25))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    times, means = timeline.series(1)
    assert held < 500_000
    np.testing.assert_allclose(means[times < 638], 0.5, atol=0.08)
    assert np.isnan(means[times > 641]).all()


@pytest.fixture
def camera(scenes, monkeypatch):
    class Camera:
        released = False

        def __init__(self, number):
            self.frames = iter([scenes.frame((100, 90, 80), size=(240, 180))[..., ::-1].copy()] * 4 * (number == 0))

        def read(self):
            frame = next(self.frames, None)
            return frame is not None, frame

        def release(self):
            Camera.released = True

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    return Camera


def test_a_camera(model, camera):
    results = ferjax.Recognizer(model).camera(0)
    first, second = next(results), next(results)
    results.close()
    assert (first.source, first.time, second.frame, second.faces[0].track) == ("camera 0", 0, 1, 1)
    assert second.time > 0
    assert camera.released


def test_a_camera_that_is_unplugged_keeps_its_recording(predict, camera, tmp_path):
    status, _, errors = predict("--camera", 0, "--out", "live.jsonl", "--annotate", "seen")
    assert (status, errors.splitlines()[-1]) == (1, "error: Camera 0 stopped sending.")
    assert len((tmp_path / "live.jsonl").read_text().splitlines()) == 4
    assert len(list(read_frames(next(tmp_path.glob("seen/camera0-*.mp4"))))) == 4
    assert "exists" in predict("--camera", 0, "--out", "live.jsonl")[2]
    assert "Camera 3 cannot be opened" in predict("--camera", 3)[2]
