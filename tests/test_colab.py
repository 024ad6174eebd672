"""ferjax beside the libraries of Colab's runtimes. These tests need a package index, `uv` and Python 3.13."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import nbclient
import nbformat
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PYTHON = "3.13"
JAX = ["jax==0.7.2", "jaxlib==0.7.2", "flax==0.11.2"]
TPU = [*JAX, "optax==0.2.8", "orbax-checkpoint==0.12.4"]
GPU = [*JAX, "tensorflow==2.20.0", "numpy==2.1.3"]  # and the CPU runtime
TOO_OLD = ["optax==0.2.7", "orbax-checkpoint==0.11.33", "protobuf==5.29.6"]  # as they have been on the GPU runtime


@contextmanager
def runtime_with(packages, folder):
    """The Python of an environment like Colab's, without ferjax."""
    subprocess.run(["uv", "venv", "--seed", "--python", PYTHON, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--python", folder, *packages, "ipykernel"], check=True)
    yield shutil.which("python", path=folder / ("Scripts" if os.name == "nt" else "bin"))
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def tpu_runtime(tmp_path_factory):
    with runtime_with(TPU, tmp_path_factory.mktemp("tpu")) as python:
        yield python


@pytest.fixture
def gpu_runtime(tmp_path_factory):
    with runtime_with(GPU + TOO_OLD, tmp_path_factory.mktemp("gpu")) as python:
        yield python


@pytest.fixture
def notebook(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "colab.ipynb", as_version=4)
    cell_with("SOURCE =", notebook).source += f"\nSOURCE, CONFIG, FOLDER = {str(ROOT)!r}, 'demo', {str(tmp_path)!r}"
    return notebook


@pytest.fixture
def run_all(notebook, tmp_path, monkeypatch):
    """Runs the notebook on a Python, checks its exports, and returns the packages that are then installed."""

    def run(python):
        kernel = tmp_path / "kernels" / "colab"
        kernel.mkdir(parents=True)
        command = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        (kernel / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "", "language": "python"}))
        monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
        monkeypatch.setenv("PIP_COMPILE", "false")  # which would take longer than all the rest
        nbclient.execute(notebook, cwd=str(tmp_path), kernel_name="colab")
        exported = {path.name for path in (tmp_path / "demo" / "exported").iterdir()}
        assert exported == {
            "learnt.npy",
            "ExpressionClassifier.mlpackage",
            "model.onnx",
            "model.onnx.json",
            "model.tflite",
        }
        return set(subprocess.check_output([python, "-m", "pip", "freeze"], text=True).replace("_", "-").split())

    return run


def cell_with(text, notebook):
    (cell,) = (cell for cell in notebook.cells if text in cell.source)
    return cell


def test_the_notebook_exports_with_the_tensorflow_that_a_gpu_runtime_has(gpu_runtime, notebook, run_all):
    cell_with("SOURCE =", notebook).source += "\nOVERRIDES = '--config.max_steps=2'"
    installed = run_all(gpu_runtime)
    assert set(GPU) <= installed and not any(name.startswith("tensorflow-cpu") for name in installed)


def test_the_notebook_trains_on_eight_devices_continues_and_exports(
    tpu_runtime, notebook, run_all, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "8")
    notebook.cells.append(nbformat.v4.new_code_cell(cell_with('"train"', notebook).source))

    assert set(TPU) <= run_all(tpu_runtime)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    results = json.loads((tmp_path / "demo" / "results.json").read_text())
    assert "JAX 0.7.2 on 8 x cpu" in printed and "is finished" in printed
    assert "as 8 devices" in results["hardware"] and results["test"]["accuracy"] > 0.8
    assert any("srcdoc" in output.get("data", {}).get("text/html", "") for output in outputs)


def test_layers_and_training_on_colabs_versions(tpu_runtime):
    subprocess.run(["uv", "pip", "install", "--python", tpu_runtime, *TPU, f"{ROOT}[test]"], check=True)
    suites = ["tests/layers", "tests/training", "tests/experiments/test_run.py", "tests/formats"]
    done = subprocess.run([tpu_runtime, "-m", "pytest", "-q", *suites], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
