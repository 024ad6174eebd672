"""Protocols made of training runs: hold-out, k-fold, repeats, transfer, and cluster-then-classify."""

from ferjax.experiments.experiment import run_experiment

__all__ = ["run_experiment"]
