import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ferjax import FerjaxError
from ferjax.cli import main
from ferjax.evaluation import compare
from ferjax.runs.results import read_results

FULL = {
    "format_version": 1,
    "name": "dual_channel",
    "dataset": "fer2013",
    "split": "official splits",
    "views": "ten_crop",
    "parameters": 1234567,
    "epochs": 5,
    "recipe_epochs": 100,
    "shortened": True,
    "paper": {"accuracy": 0.682, "citation": "Zhang et al."},
    "validation": {"accuracy": 0.6, "n": 10},
    "test": {"accuracy": 0.6125, "n": 3589, "interval": [0.596, 0.628]},
}
BARE = {"format_version": 1, "test": {"accuracy": None, "n": 0}}


def save(folder, results):
    folder.mkdir()
    (folder / "results.json").write_text(json.dumps(results))
    return folder


def cells(table):
    header, _, *rows = ([cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_the_command_prints_a_table_and_saves_a_plot(tmp_path, capsys):
    runs = [save(tmp_path / "a", FULL), save(tmp_path / "b", BARE), save(tmp_path / "c", FULL | {"name": "a|b $_$"})]
    assert main(["compare", *map(str, runs), "--out", str(tmp_path / "plots" / "all.png")]) == 0
    full, bare, odd = cells(capsys.readouterr().out)
    assert full == {
        "Run": "dual_channel",
        "Data": "fer2013",
        "Parameters": "1,234,567",
        "Epochs": "5 of 100",
        "Validation": "60.00%",
        "Test": "61.25%",
        "95% interval": "59.6 to 62.8",
        "Paper": "68.20%",
        "Protocol": "official splits; ten crops averaged; shortened",
    }
    assert set(bare.values()) == {runs[1].as_posix(), "-"}
    assert odd["Run"] == r"a\|b $_$"
    assert Image.open(tmp_path / "plots" / "all.png").format == "PNG"


def test_the_plot_draws_the_accuracy_its_interval_and_the_papers_figure():
    (axes,) = compare.plot([FULL]).axes
    point, _, (bar,) = axes.containers[0]
    assert list(point.get_xdata()) == [0.6125]
    assert bar.get_segments()[0][:, 0] == pytest.approx([0.596, 0.628])
    assert list(axes.lines[-1].get_xdata()) == [0.682]


def test_runs_of_one_config_are_told_apart_by_folder(tmp_path):
    runs = [save(tmp_path / name, FULL) for name in ("seed0", "seed1")]
    assert [results["name"] for results in compare.read_runs(runs)] == [run.as_posix() for run in runs]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "holds no results.json"),
        ('{"te', "not valid JSON"),
        ("[]", "not a ferjax result"),
        (json.dumps(FULL | {"format_version": 99}), "Upgrade"),
    ],
)
def test_a_bad_run_is_named(tmp_path, capsys, content, words):
    if content:
        (tmp_path / "results.json").write_text(content)
    assert main(["compare", str(tmp_path), "--out", str(tmp_path / "plot.png")]) == 1
    error = capsys.readouterr().err
    assert words in error and str(tmp_path) in error


def test_the_plot_cannot_replace_a_file_of_another_kind(tmp_path, capsys):
    run = save(tmp_path / "a", FULL)
    assert main(["compare", str(run), "--out", str(run / "results.json")]) == 1
    assert "plot format" in capsys.readouterr().err
    assert read_results(run) == FULL


@given(cut=st.integers(0, len(json.dumps(FULL)) - 1))
def test_results_cut_short_are_refused(tmp_path_factory, cut):
    path = tmp_path_factory.mktemp("cut") / "results.json"
    path.write_text(json.dumps(FULL)[:cut])
    with pytest.raises(FerjaxError, match="not valid JSON"):
        read_results(path)
