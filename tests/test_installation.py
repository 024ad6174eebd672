"""What installs on each platform, and the installation for prediction only. The slow tests need a package index."""

import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

import av
import pytest
from packaging.requirements import Requirement
from PIL import Image
from skimage.data import astronaut

from ferjax import FerjaxError, platforms

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PLATFORMS = {  # by uv's name: `sys.platform`, `platform.system()` and `platform.machine()`
    "x86_64-manylinux_2_28": ("linux", "Linux", "x86_64"),
    "aarch64-manylinux_2_28": ("linux", "Linux", "aarch64"),
    "aarch64-apple-darwin": ("darwin", "Darwin", "arm64"),
    "x86_64-apple-darwin": ("darwin", "Darwin", "x86_64"),
    "x86_64-pc-windows-msvc": ("win32", "Windows", "AMD64"),
}
INTEL_MAC = "x86_64-apple-darwin"
PYTHONS = PROJECT["project"]["requires-python"].removeprefix(">="), (ROOT / ".python-version").read_text().strip()


def pretend(target, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: PLATFORMS[target][1])
    monkeypatch.setattr(platform, "machine", lambda: PLATFORMS[target][2])


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("target", PLATFORMS)
def test_the_refusals_match_what_is_installed(target, python, monkeypatch):
    pretend(target, monkeypatch)
    facts = {"sys_platform": PLATFORMS[target][0], "platform_machine": PLATFORMS[target][2], "python_version": python}
    listed = map(
        Requirement, PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["export"]
    )
    installed = {each.name for each in listed if each.marker is None or each.marker.evaluate(facts)}
    assert ("jax" in installed) == platforms.has_jax_build()
    assert ("coremltools" in installed) == platforms.has_coremltools_build()


def test_the_group_for_prediction_has_the_projects_own_bounds():
    assert set(PROJECT["dependency-groups"]["predict"]) < set(PROJECT["project"]["dependencies"])


@pytest.mark.parametrize(
    ("target", "remedy"), [(INTEL_MAC, "no build for Intel"), ("aarch64-apple-darwin", "pip install")]
)
def test_a_missing_package_is_explained_only_without_jax(target, remedy, monkeypatch):
    pretend(target, monkeypatch)
    with pytest.raises(ModuleNotFoundError), platforms.explaining_missing_packages():
        importlib.import_module("absent")
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(FerjaxError, match=f"(?s)package absent.*{remedy}"), platforms.explaining_missing_packages():
        importlib.import_module("absent")


@pytest.mark.slow
@pytest.mark.parametrize(("target", "python"), sorted(set(product(PLATFORMS, PYTHONS)) - {(INTEL_MAC, "3.14")}))
def test_each_platform_resolves_to_built_packages(target, python):
    extras = ["--extra=demo"] if target == INTEL_MAC else ["--extra=demo", "--extra=export"]
    built = ["--only-binary=:all:", "--no-binary=promise"]  # which is pure Python
    command = ["uv", "pip", "compile", "pyproject.toml", f"--python-platform={target}", f"--python-version={python}"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run([*command, *extras, *built], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_documented_installation_for_prediction_is_small_and_predicts(tmp_path):
    venv = tmp_path / "venv"
    tools = venv / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    manual = (ROOT / "docs" / "install.md").read_text(encoding="utf-8")
    for line in re.search(r"## For prediction only.*?```sh\n(.*?)```", manual, re.DOTALL)[1].splitlines():
        program, *words = shlex.split(line, comments=True)
        subprocess.run([tools / program, *words], cwd=ROOT, check=True)
    size = sum(path.lstat().st_size for path in venv.rglob("*"))
    print(f"{size / 1e6:.0f} MB in {len(list(venv.rglob('*.dist-info')))} packages")
    assert size < 550e6

    def ferjax(*words):
        return subprocess.run([tools / "ferjax", *words], cwd=tmp_path, capture_output=True, text=True)

    photo = Image.fromarray(astronaut())
    photo.save(tmp_path / "photo.jpg")
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=10, width=photo.width, height=photo.height)
        for frame in (av.VideoFrame.from_image(photo), None):
            clip.mux(stream.encode(frame))
    done = ferjax("predict", "photo.jpg", "clip.mp4", "--out", "faces.csv", "--annotate", "copies")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "faces.csv").read_text().count(",happy,") == 3  # with the heading
    assert {path.name for path in (tmp_path / "copies").iterdir()} >= {"photo.annotated.jpg", "clip.annotated.mp4"}
    for words in (
        ["train", "--config", "demo"],
        ["export", "nano", "--to", "onnx"],
        ["evaluate", "nano", "--data=demo"],
    ):
        refused = ferjax(*words)
        assert refused.returncode == 1 and "installed without JAX" in refused.stderr, refused.stderr
        assert "Traceback" not in refused.stderr
