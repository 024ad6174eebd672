"""How version1.zip was made, by ferjax 0.1.0 (commit 387d8d0): python write_version1.py FOLDER. Never regenerate it."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from ferjax.cli import main
from ferjax.data.drawn import draw_faces

SMALL = "model.stem=4 model.widths=8 model.depths=0 batch_size=16"
RUNS = {
    "adam": "dual_channel model.width=1 model.first_channel=2 model.second_channel=2 model.fusion=4 batch_size=16",
    "sgd": f"compact:quick {SMALL} optimizer.name=sgd optimizer.average=0.9 optimizer.clip=0.1 augment.mixup=0.5",
    "muon": f"compact {SMALL}",
    "clustering": "feature_clustering model.width=2 model.hidden=2 clustering.clusters=3 batch_size=16",
}


def write_faces(folder):
    """Forty faces in two classes, each with a near copy."""
    for number, face in enumerate(draw_faces(40, seed=7)[0]):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        for name, pixels in (("plain", face), ("darker", np.maximum(face, 1) - 1)):
            Image.fromarray(pixels).save(folder / "ab"[number % 2] / f"{number:02}-{name}.png")
    return folder


def train(name, workdir, faces):
    config, *fields = f"{RUNS[name]} epochs=2 checkpoint_seconds=0".split()
    main(
        [
            "train",
            "--config",
            config,
            "--data",
            str(faces),
            "--workdir",
            str(workdir),
            *(f"--config.{f}" for f in fields),
        ]
    )


def stop_after(owner, method):
    original = getattr(owner, method)

    def stopping(*arguments):
        setattr(owner, method, original)
        original(*arguments)
        raise KeyboardInterrupt

    setattr(owner, method, stopping)


if __name__ == "__main__":
    from ferjax.experiments import run_directory
    from ferjax.training import loop

    root = Path(sys.argv[1])
    faces = write_faces(root.with_name("faces"))
    for name in RUNS:
        stop_after(*((run_directory, "_write_stage") if name == "clustering" else (loop._Loop, "save")))
        train(name, root / "stopped" / name, faces)
        train(name, root / "finished" / name, faces)
        shutil.rmtree(root / "finished" / name / "checkpoints")
        with suppress(FileNotFoundError):
            shutil.rmtree(root / "stopped" / name / "checkpoints" / "cnn")
    main(["export", str(root / "finished" / "muon"), "--to", "onnx", "--out", str(root / "exported")])
    for file in [*root.rglob("report.html"), *root.rglob("events.*")]:
        file.unlink()
    for file in root.rglob("config.json"):
        file.write_text(file.read_text().replace(str(faces), "faces"))
    shutil.make_archive(str(root), "zip", root)
