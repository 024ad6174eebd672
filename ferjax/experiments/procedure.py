"""How a trial gets its model. A method of several stages subclasses `Procedure`, and is set as `config.procedure`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ferjax.config import Config
from ferjax.experiments.run_directory import RunDirectory
from ferjax.experiments.trial import Trial
from ferjax.models.trained import TrainedModel
from ferjax.runs.results import Stage

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outcome:
    model: TrainedModel
    stages: list[Stage] = field(default_factory=list)  # scores on the way, for the results
    figures: "dict[str, Figure]" = field(default_factory=dict)  # by caption, for the report


@dataclass
class Procedure:
    """One stage that trains the config's network. A subclass's fields are set with `--config.NAME.FIELD=VALUE`."""

    @classmethod
    def name(cls) -> str:
        return cls.__name__.lower()

    def check(self, config: Config) -> None:
        """Raise a `FerjaxError` if this cannot run under the config. Nothing has been written yet."""

    def train(self, trial: Trial, run: RunDirectory) -> Outcome:
        return Outcome(trial.train(run))
