"""ferjax beside the libraries of Colab's TPU runtime. These tests need a package index, and `uv`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
COLAB = ["jax==0.7.2", "jaxlib==0.7.2", "flax==0.11.2", "optax==0.2.8", "orbax-checkpoint==0.12.4"]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    """The Python of an environment like Colab's: 3.13 where this machine has it, and without ferjax or TensorFlow."""
    folder = tmp_path_factory.mktemp("colab")
    found = subprocess.run(["uv", "python", "find", "--system", "3.13"], capture_output=True, text=True).stdout.strip()
    subprocess.run(["uv", "venv", "--seed", "--python", found or sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--python", folder, *COLAB, "ipykernel"], check=True)
    yield shutil.which("python", path=folder / ("Scripts" if os.name == "nt" else "bin"))
    shutil.rmtree(folder)


def test_the_notebook_trains_on_eight_devices_continues_and_exports(runtime, tmp_path, monkeypatch):
    kernel = tmp_path / "kernels" / "colab"
    kernel.mkdir(parents=True)
    command = [runtime, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "Colab", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "8")
    notebook = nbformat.read(ROOT / "notebooks" / "colab.ipynb", as_version=4)
    (settings,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    settings.source += f"\nSOURCE, CONFIG, FOLDER = {str(ROOT)!r}, 'demo', {str(tmp_path)!r}"
    (training,) = (cell for cell in notebook.cells if '"train"' in cell.source)
    notebook.cells.append(nbformat.v4.new_code_cell(training.source))

    nbclient.execute(notebook, cwd=str(tmp_path), kernel_name="colab")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    results = json.loads((tmp_path / "demo" / "results.json").read_text())
    assert "JAX 0.7.2 on 8 x cpu" in printed and "is finished" in printed
    assert "as 8 devices" in results["hardware"] and results["test"]["accuracy"] > 0.8
    assert any("srcdoc" in output.get("data", {}).get("text/html", "") for output in outputs)
    exported = {path.name for path in (tmp_path / "demo" / "exported").iterdir()}
    assert exported == {"learnt.npy", "model.mlpackage", "model.onnx", "model.tflite"}
    installed = subprocess.check_output([runtime, "-m", "pip", "freeze"], text=True).replace("_", "-").split()
    assert set(COLAB) <= set(installed)


def test_layers_and_training_on_colabs_versions(runtime):
    subprocess.run(["uv", "pip", "install", "--python", runtime, *COLAB, f"{ROOT}[test]"], check=True)
    suites = ["tests/layers", "tests/training", "tests/experiments/test_run.py", "tests/formats"]
    done = subprocess.run([runtime, "-m", "pytest", "-q", *suites], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
