import json
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import onnx
import pytest
import skimage.data
from onnx import helper, numpy_helper

import ferjax
from ferjax.cli import main
from ferjax.labels import EXPRESSIONS


class Scenes:
    """Pictures and videos made from scikit-image's public-domain portrait."""

    portrait = skimage.data.astronaut()
    nose = (224, 116)  # the middle of her face, which is about 105 pixels wide
    head = portrait[26:206, 134:314]

    def frame(self, *people, size=(480, 270)):
        """Each person is (x, y, side of the face), and optionally a head. Later ones stand in front."""
        canvas = np.full((size[1], size[0], 3), 120, np.uint8)
        oval = cv2.ellipse(np.zeros((180, 180), np.uint8), (90, 82), (62, 80), 0, 0, 360, 1, -1)
        for x, y, side, *head in people:
            scale = side / 105
            matrix = np.array([[scale, 0, x - 90 * scale], [0, scale, y - 90 * scale]])
            picture = cv2.GaussianBlur(head[0] if head else self.head, (0, 0), max(0.3 / scale, 0.01))
            cv2.copyTo(cv2.warpAffine(picture, matrix, size), cv2.warpAffine(oval, matrix, size), canvas)
        return canvas

    def video(self, path, frames, *, rate=25, times=None, codec="libx264", rotation=0, sound=False, options=None):
        with av.open(f"file:{path}", "w", options=options) as container:
            height, width = frames[0].shape[:2]
            stream = container.add_stream(codec, rate=rate, width=width, height=height, bit_rate=2_000_000)
            if times:
                stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                stream.set_display_rotation(rotation)
            if sound:
                audio = container.add_stream("aac" if sound is True else sound, rate=8000, layout="mono")
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
                silence.sample_rate, silence.pts = 8000, 0
                container.mux(audio.encode(silence) + audio.encode())
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                if times:
                    frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path


@pytest.fixture(scope="session")
def scenes():
    return Scenes()


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Writes a linear classifier as ONNX, and returns its path and the same function in NumPy."""

    def make(labels=EXPRESSIONS, seed=0, shape=("batch", 48, 48, 1), metadata=True):
        coarse = np.random.default_rng(seed).normal(size=(4, 4, len(labels)))
        weights = np.kron(coarse - coarse.mean((0, 1)), np.ones((12, 12, 1))).reshape(48 * 48, -1) / 20_000
        nodes = [
            helper.make_node("Flatten", ["pixels"], ["flat"]),
            helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ]
        graph = helper.make_graph(
            nodes,
            "linear",
            [helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [shape[0], len(labels)])],
            [numpy_helper.from_array(weights.astype(np.float32), "weights")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        if metadata:
            helper.set_model_props(model, {"labels": json.dumps(list(labels))})
        path = tmp_path_factory.mktemp("model") / "model.onnx"
        onnx.save(model, path)

        def reference(crops):
            odds = np.exp(crops.reshape(len(crops), -1) @ weights)
            return odds / odds.sum(axis=1, keepdims=True)

        return path, reference

    return make


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()[0]


@pytest.fixture(scope="session")
def recognizer(model, private_cache):
    """With YuNet where `$FERJAX_DETECTOR` names it, and with the cascade elsewhere."""
    return ferjax.Recognizer(model)


@pytest.fixture(params=["yunet", "cascade"])
def either_detector(request, model, monkeypatch):
    if request.param == "yunet":
        request.getfixturevalue("yunet")
    else:
        monkeypatch.delenv("FERJAX_DETECTOR", raising=False)
    recognizer = ferjax.Recognizer(model)
    assert recognizer.detector.name == request.param
    return recognizer


@pytest.fixture
def predict(model, capsys, tmp_path, monkeypatch):
    """Runs the command in `tmp_path`, in this process: (status, standard output, standard error)."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status = main(["predict", "--model", str(model), *map(str, words)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def start(model):
    """Starts a command as a process of its own."""
    processes = []

    def run(command, *words, **options):
        line = [sys.executable, "-m", "ferjax", command, "--model", str(model), *map(str, words)]
        processes.append(subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield run
    for process in processes:
        process.terminate()
        process.communicate()
