"""A saved model comes back as the very network that it was, or not at all."""

import dataclasses

import flax.linen as nn
import numpy as np
import pytest

from ferjax import FerjaxError
from ferjax.data.drawn import draw_faces
from ferjax.models import Network, naming
from ferjax.models.compact import Compact
from ferjax.models.trained import TrainedModel

FACES = draw_faces(4, seed=0)[0]
CODE = """
from collections.abc import Callable
import flax.linen as nn
from ferjax.models import Network, Output
from ferjax.models.compact import Compact as Base

class Plain(Network):
    activation: Callable = nn.tanh
    widths: tuple = ((2, 3), (4,))

    @nn.compact
    def __call__(self, x, mode):
        return Output(self.sign * nn.Dense(self.classes, name="head")(self.activation(x[:, 0, :, 0])))

    sign = 1

class Negated(Plain):
    sign = -1

class Compact(Base):
    def __call__(self, x, mode):
        return super().__call__(-x, mode)
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "compact.py").write_text(CODE)
    return tmp_path / "compact.py"


def saved(code, name, **options):
    (network,) = [found for found in naming.networks_in(code) if found.architecture() == f"compact.py:{name}"]
    naming.check_reloadable(network(**options))
    model = TrainedModel.random(network(**options), "abc")
    model.save(code.with_name("model.npz"))
    return model, code.with_name("model.npz")


@pytest.mark.parametrize(
    ("name", "options"), [("Plain", {}), ("Negated", {}), ("Compact", {"stem": 4, "widths": (4,), "depths": (0,)})]
)
def test_each_class_of_a_file_comes_back_as_itself_and_only_with_its_file(code, name, options):
    model, path = saved(code, name, **options)
    np.testing.assert_array_equal(TrainedModel.load(path, code).classify(FACES), model.classify(FACES))
    with pytest.raises(FerjaxError, match=f"class {name} of compact.py.*--code"):
        TrainedModel.load(path)


def test_code_that_has_changed_is_refused(code):
    _, path = saved(code, "Plain")
    code.write_text(CODE + "# a comment changes nothing\n")
    TrainedModel.load(path, code)
    code.write_text(CODE.replace("nn.tanh", "nn.sigmoid"))
    with pytest.raises(FerjaxError, match="code has changed"):
        TrainedModel.load(path, code)


def test_a_model_that_names_only_its_file_is_never_guessed_at(code):
    model, path = saved(code, "Negated")
    manifest = dataclasses.replace(model.manifest, architecture="<run_path>", format_version=1)
    dataclasses.replace(model, manifest=manifest).save(path)
    with pytest.raises(FerjaxError, match="which of Plain, Negated"):
        TrainedModel.load(path, code)
    code.with_name("one.py").write_text("from compact import Negated\n")
    assert TrainedModel.load(path, code.with_name("one.py")).manifest.architecture == "compact.py:Negated"


def test_every_class_in_the_package_has_a_name_of_its_own(monkeypatch):
    wider = type("Wider", (Compact,), {"__module__": Compact.__module__})
    monkeypatch.setitem(Compact.defining_module, "Wider", wider)
    assert (naming.architectures()["compact"], naming.architectures()["compact.Wider"]) == (Compact, wider)


def test_a_network_that_could_not_come_back_is_refused(code):
    class Local(Network):
        pass

    with pytest.raises(FerjaxError, match="top level of a file"):
        naming.check_reloadable(Local())
    with pytest.raises(FerjaxError, match=r"config\.model\.activation cannot be saved"):
        saved(code, "Plain", activation=nn.relu)
