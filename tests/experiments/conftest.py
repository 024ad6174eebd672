import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ferjax.cli import main
from ferjax.data.drawn import draw_faces

TINY = str(Path(__file__).with_name("tiny.py"))
LAUNCH = str(Path(__file__).parents[2] / "launch.py")


class Run:
    """A run directory, and the command that fills it."""

    def __init__(self, path, *overrides, config=TINY, data=None):
        self.path = path
        self.words = ["--config", config, "--workdir", str(path), *(f"--config.{o}" for o in overrides)]
        self.words += ["--data", str(data)] if data else []

    def train(self):
        return main(["train", *self.words])

    def finished(self):
        assert self.train() == 0
        return self

    def start(self, *more, devices=1, through=()):
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
        command = [*through, sys.executable, LAUNCH, *self.words, *more]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    def launch(self, **options):
        """Run it to the end in a process of its own, and return its messages."""
        process = self.start(**options)
        messages = process.communicate(timeout=600)[1]
        assert process.returncode == 0, messages
        return messages

    @property
    def results(self):
        return json.loads((self.path / "results.json").read_text())

    @property
    def history(self):
        return [json.loads(line) for line in (self.path / "metrics.jsonl").read_text().splitlines()]

    @property
    def weights(self):
        with np.load(self.path / "model.npz") as archive:
            return {name: archive[name] for name in archive.files if "/" in name}


@pytest.fixture(scope="session", name="Run")
def run_class():
    return Run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run, which tests only read."""
    return Run(tmp_path_factory.mktemp("trained")).finished()


@pytest.fixture(scope="session")
def laboratory(tmp_path_factory):
    """Drawn faces in CK+'s layout: 12 subjects, with three frames of each of three expressions."""
    root = tmp_path_factory.mktemp("data") / "CK+48"
    images, labels = draw_faces(420, seed=1)
    for sequence, (name, label) in enumerate({"anger": 0, "happy": 3, "contempt": 6}.items()):
        (root / name).mkdir(parents=True)
        for number, image in enumerate(images[labels == label][:36]):
            Image.fromarray(image).save(root / name / f"S{number // 3:03}_{sequence:03}_{number % 3:08}.png")
    return root
