import json
import runpy

import pytest

from ferjax import FerjaxError
from ferjax.cli import main
from ferjax.config.fields import differences, flatten
from ferjax.config_files import CONFIGS, load_config
from ferjax.experiments import Procedure
from ferjax.models.variables import variable_shapes

FILES = {path.stem: runpy.run_path(str(path)) for path in sorted(CONFIGS.glob("*.py"))}
SPECS = [*FILES, *(f"{name}:{v.__name__}" for name, file in FILES.items() for v in file.get("VARIANTS", ()))]


@pytest.mark.parametrize("spec", SPECS)
def test_every_config_and_variant_builds(spec):
    config = load_config(spec)
    (config.procedure or Procedure()).check(config)
    assert variable_shapes(config.model, config.preprocessing)["params"]["head"]["kernel"].shape[-1] == 7
    assert json.loads(json.dumps(flatten(config))) == flatten(config)


def test_every_published_figure_belongs_to_real_variants():
    for name, file in FILES.items():
        for variants, accuracy in file.get("PAPER_ACCURACY", {}).items():
            assert load_config(f"{name}:{variants}").paper_accuracy == accuracy


def test_variants_combine_and_overrides_come_last():
    overrides = [
        "epochs=3",
        "model.hidden=8,4",
        "optimizer.learning_rate=1e-2",
        "augment.mirror=False",
        "init_from=a=b",
    ]
    config = load_config(f"{CONFIGS / 'xception_mlp.py'}:gated,jaffe,paper_folds", overrides)
    assert config.name == "xception_mlp-gated-jaffe-paper_folds"
    assert (config.model.gated, config.dataset, config.protocol.by_subject) == (True, "jaffe", False)
    assert (config.epochs, config.recipe_epochs, config.model.hidden) == (3, 60, (8, 4))
    assert (config.optimizer.learning_rate, config.augment.mirror, config.init_from) == (0.01, False, "a=b")


@pytest.mark.parametrize(("schedule", "counted"), [("step", {"optimizer.decay_epochs"}), ("cosine", set())])
def test_decay_epochs_may_come_with_a_schedule_and_tell_runs_apart_only_under_steps(schedule, counted):
    one, other = (
        load_config("compact", [f"optimizer.decay_epochs={n}", f"optimizer.schedule={schedule}"]) for n in "35"
    )
    assert differences(flatten(one), other).keys() == counted


def test_an_override_may_follow_a_space(capsys):
    assert main(["train", "--config", "demo", "--config.epochs", "3", "--config.seed=4", "--show"]) == 0
    assert {"epochs = 3", "seed = 4"} <= set(capsys.readouterr().out.splitlines())


@pytest.mark.parametrize(
    ("spec", "override", "message"),
    [
        ("dual_chanel", "seed=1", "Did you mean 'dual_channel'"),
        ("elsewhere/demo.py", "seed=1", "no such config file"),
        ("dual_channel:relu_sofmax", "seed=1", "Did you mean 'relu_softmax'"),
        ("demo", "epohcs=3", "Did you mean 'epochs'"),
        ("demo", "learning_rate=3", "Did you mean 'optimizer.learning_rate'"),
        ("demo", "epochs=2.5", "config.epochs must be a whole number"),
        ("demo", "batch_size=0", "from 1 up, not 0"),
        ("demo", "optimizer.learning_rate=nan", "must be a number from 0 up"),
        ("demo", "augment.mirror=maybe", "true or false"),
        ("demo", "protocol.views=ten", "one of single, mirror, ten_crop"),
        ("demo", "model.dropout=1", "config.model.dropout must be"),
        ("demo", "preprocessing.crop=64", "config.preprocessing.crop must be"),
        ("demo", "epochs", "needs a value"),
        ("demo", "freeze_trunk=true", "init_from"),
        ("dual_channel", "optimizer.decay_epochs=60,85", "no effect.* --config.optimizer.schedule=step"),
        ("compact", "optimizer.decay_factor=0.5", "decay_factor would have no effect"),
    ],
)
def test_a_bad_config_names_its_fault(spec, override, message):
    with pytest.raises(FerjaxError, match=message):
        load_config(spec, [override])


def test_a_fault_in_a_config_file_gives_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("from ferjax.config import Config\ndef get_config():\n    Config(0).epohcs = 1\n")
    with pytest.raises(FerjaxError, match=r"mine\.py, line 3: .*epohcs"):
        load_config(str(tmp_path / "mine.py"))
