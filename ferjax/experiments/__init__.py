"""Protocols made of training runs: hold-out, k-fold, repeats, transfer, and procedures of several stages."""

from ferjax.experiments.experiment import run_experiment
from ferjax.experiments.procedure import Outcome, Procedure
from ferjax.experiments.run_directory import RunDirectory
from ferjax.experiments.trial import Trial

__all__ = ["Outcome", "Procedure", "RunDirectory", "Trial", "run_experiment"]
