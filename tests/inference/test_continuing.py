"""An output tells files apart by their place and content, whatever was typed and whatever their times."""

import csv
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

RELEASED = Path(__file__).with_name("version1")

pytestmark = pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])


def crop(seed):
    return np.random.RandomState(seed).randint(0, 256, (6, 6), np.uint8).repeat(8, axis=0).repeat(8, axis=1)


def save(path, seed):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(crop(seed)).save(path, "BMP")  # always the same size
    os.utime(path, (1e9, 1e9))


@pytest.fixture
def held(make_model):
    """An output's entries: each source, with the seed of the picture that its probabilities are those of."""
    happy = make_model()[1](np.array([crop(seed) for seed in range(10)]))[:, 3]

    def read(path):
        lines = Path(path).read_text().splitlines()
        if str(path).endswith(".csv"):
            entries = [(row["source"], float(row["happy"])) for row in csv.DictReader(lines)]
        else:
            entries = [(row["source"], row["faces"][0]["probabilities"]["happy"]) for row in map(json.loads, lines)]
        return [(source, *np.flatnonzero(abs(happy - value) < 1e-5)) for source, value in entries]

    return read


def test_another_file_of_the_same_name_gets_its_own_rows(predict, held, tmp_path, monkeypatch, out):
    save("a/IMG.bmp", 1)
    save("b/IMG.bmp", 2)
    for folder in "abab":
        monkeypatch.chdir(tmp_path / folder)
        assert predict(".", "--cropped", "--out", tmp_path / out)[0] == 0
    assert held(tmp_path / out) == [("IMG.bmp", 1), (str(tmp_path / "b/IMG.bmp"), 2)]


def test_a_file_replaced_by_one_of_the_same_size_and_time_is_done_again(predict, held, out):
    save("a/2.bmp", 2)
    for seed in (1, 3):
        save("a/1.bmp", seed)
        predict("a", "--cropped", "--out", out)
    assert held(out) == [("a/2.bmp", 2), ("a/1.bmp", 3)]


def test_a_file_is_one_however_its_path_is_spelt(predict, held, tmp_path, out):
    save("a/1.bmp", 1)
    for words in (["a", tmp_path / "a"], [tmp_path / "a/1.bmp"], ["a/../a"]):
        assert predict(*words, "--cropped", "--out", out)[0] == 0
    assert held(out) == [("a/1.bmp", 1)]


def test_a_job_moves_with_its_folder(predict, held, tmp_path, monkeypatch, out):
    save("here/a/1.bmp", 1)
    save("here/a/2.bmp", 2)
    monkeypatch.chdir("here")
    predict("a", "--cropped", "--out", out)
    monkeypatch.chdir(shutil.copytree(tmp_path / "here", tmp_path / "there"))
    save("a/1.bmp", 3)
    assert (predict("a", "--cropped", "--out", out)[0], held(out)) == (0, [("a/2.bmp", 2), ("a/1.bmp", 3)])


@pytest.mark.parametrize("over_another", [False, True])
def test_a_copied_output_continues_with_its_own_model_only(predict, held, make_model, out, over_another):
    copy, other = f"copy-{out}", ["--model", make_model(seed=1)[0]]
    save("a/1.bmp", 1)
    save("a/2.bmp", 2)
    predict("a", "--cropped", "--out", out)
    if over_another:
        predict("a", "--cropped", "--out", copy, *other)
    shutil.copy(out, copy)
    save("a/2.bmp", 4)
    save("a/3.bmp", 3)
    status, _, errors = predict("a", "--cropped", "--out", copy, *other)
    assert (status, "--model" in errors, Path(copy).read_bytes()) == (1, True, Path(out).read_bytes())
    if not over_another:
        assert predict("a", "--cropped", "--out", copy)[0] == 0
        assert held(copy) == [("a/1.bmp", 1), ("a/2.bmp", 4), ("a/3.bmp", 3)]


def test_a_copied_output_whose_files_are_gone_is_refused(predict, out):
    save("a/1.bmp", 1)
    predict("a", "--cropped", "--out", out)
    shutil.copy(out, f"copy-{out}")
    Path("a").rename("b")
    assert predict("b", "--cropped", "--out", f"copy-{out}")[0] == 1


@pytest.fixture
def half_written(model, predict, out):
    """ferjax 0.1.0 wrote it for `a/0.bmp` to `a/3.bmp`, and it is torn in the last one's entry."""
    shutil.copy(RELEASED / out, out)
    settings = json.loads((RELEASED / f".{out}.settings.json").read_text())
    settings["--model"] = f"of checksum {hashlib.sha256(model.read_bytes()).hexdigest()[:12]}"  # varies with `onnx`
    Path(f".{out}.settings.json").write_text(json.dumps(settings))
    return Path(out).read_bytes()


def test_an_output_of_the_first_release_continues(predict, held, half_written, out):
    for number in (0, 1, 3, 4):
        save(f"a/{number}.bmp", 7 if number == 1 else number)
    for _ in range(2):
        assert predict("a", "--cropped", "--out", out)[0] == 0
        assert held(out) == [(f"a/{number}.bmp", 7 if number == 1 else number) for number in (0, 2, 1, 3, 4)]


def test_but_not_on_other_files_of_the_same_names(predict, half_written, out):
    for number in range(4):
        save(f"a/{number}.bmp", number + 5)
    assert (predict("a", "--cropped", "--out", out)[0], Path(out).read_bytes()) == (1, half_written)
