"""A config's fields by their dotted names: listing, changing and checking them."""

import ast
import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, get_args, get_origin

from ferjax.config.schema import PLUGGABLE, Config, Distillation, Optimizer
from ferjax.errors import FerjaxError, unknown_name

OWN_CODE = "own code"  # what stands for a function in a run's config.json
_FREE_TO_CHANGE = ("checkpoint_seconds", "citation", "name", "note", "paper_accuracy", "precision", "resident_gb")
_OF_THE_STEP_SCHEDULE = ("optimizer.decay_epochs", "optimizer.decay_factor")
_FORMS = {
    "optimizer": "lambda steps: optax.adam(1e-3)",
    "augment": "lambda key, image: image",
    "loss": "lambda output, targets: optax.softmax_cross_entropy(output.logits, targets)",
}
# What a function of the user's own takes the place of, so that it would have no effect.
_REPLACED = {
    "optimizer": [field.name for field in dataclasses.fields(Optimizer) if field.name not in ("average", "function")],
    "loss": ["angular_margin", "blend_decay", "blend_floor"],
}


def _leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted name, type and value of every field that holds plain values. A procedure's go by its own name."""
    for field in dataclasses.fields(node):
        if prefix == "model." and (field.name == "classes" or field.name not in node.options()):
            continue  # the data's, or one that only its class can give
        value = getattr(node, field.name)
        if prefix + field.name == "procedure":
            yield from _leaves(value, f"{value.name()}.") if value else ()
        elif field.name == "function" and prefix.removesuffix(".") in PLUGGABLE:
            continue
        elif dataclasses.is_dataclass(value):
            yield from _leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type, value


def flatten(config: Config) -> dict[str, Any]:
    """The config as JSON values, by the names that overrides use."""
    return {
        "model": config.model.architecture(),
        "procedure": config.procedure.name() if config.procedure else None,
        **json.loads(json.dumps({name: value for name, _, value in _leaves(config)})),
        **{f"{name}.function": OWN_CODE if getattr(config, name).function else None for name in PLUGGABLE},
    }


def differences(stored: dict[str, Any], config: Config) -> dict[str, tuple[Any, Any]]:
    """The stored and the present value of each field in which a run differs from a config, if it affects training.

    A field that was added after the run began had the effect of its default.
    """
    here, there = flatten(config), flatten(Config(type(config.model)())) | stored
    free = _FREE_TO_CHANGE + (("preprocessing",) if config.epochs == 0 else ())  # then it is the tested model's own
    idle = () if config.optimizer.schedule == "step" else _OF_THE_STEP_SCHEDULE
    pairs = {name: (value, here.get(name)) for name, value in there.items() if name.partition(".")[0] not in free}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1] and name not in idle}


def unflatten(values: dict[str, Any], model: Any, procedure: Any) -> Config:
    """The inverse of `flatten`, for a network that is already built. A field that is absent keeps its default."""
    config = Config(model, procedure=procedure)
    for name, _, _ in _leaves(config):
        if name in values and not name.startswith("model."):
            config = _with(config, name, tuple(values[name]) if isinstance(values[name], list) else values[name])
    return config


def _with(config: Config, name: str, value: Any) -> Config:
    def replaced(node: Any, path: list[str]) -> Any:
        return dataclasses.replace(node, **{path[0]: replaced(getattr(node, path[0]), path[1:])}) if path else value

    first, *rest = name.split(".")
    return replaced(config, [first if hasattr(config, first) else "procedure", *rest])


def overridden(config: Config, overrides: Iterable[str]) -> Config:
    """With each `FIELD=VALUE` in turn."""
    names = set()
    for override in overrides:
        config = _overridden(config, override)
        names.add(override.partition("=")[0])
    schedule = config.optimizer.schedule
    # A sweep may go over schedules, of which only one takes these fields.
    if schedule != "step" and "optimizer.schedule" not in names and (idle := names.intersection(_OF_THE_STEP_SCHEDULE)):
        raise FerjaxError(
            f"config.{min(idle)} would have no effect, since the schedule is {schedule}. "
            "Add --config.optimizer.schedule=step."
        )
    return config


def _overridden(config: Config, override: str) -> Config:
    name, equals, text = override.partition("=")
    kinds = {name: kind for name, kind, _ in _leaves(config)}
    if name not in kinds:
        nested = [known for known in kinds if known.endswith(f".{name}")]
        raise unknown_name("config field", name, nested or kinds)
    if not equals:
        raise FerjaxError(f"--config.{name} needs a value: --config.{name}=VALUE.")
    try:
        return _with(config, name, _parse(text, kinds[name]))
    except (ValueError, SyntaxError, KeyError) as error:
        raise FerjaxError(f"config.{name} must be {_describe(kinds[name])}, not {text!r}.") from error


def _parse(text: str, kind: Any) -> Any:
    if get_origin(kind) is Annotated:
        return _parse(text, get_args(kind)[0])
    if get_origin(kind) is tuple:
        items = (item.strip(" '\"") for item in text.strip("()[] ").split(","))
        return tuple(_parse(item, get_args(kind)[0]) for item in items if item)
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
    if kind in (int, float, str):
        return kind(text)
    return _parse(text, type(get_args(kind)[0])) if get_origin(kind) is Literal else ast.literal_eval(text)


def _describe(kind: Any) -> str:
    if get_origin(kind) is Annotated:
        plain, (low, high) = get_args(kind)
        return f"{_describe(plain)} from {low:g} " + (f"to {high:g}" if high < 1e9 else "up")
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, get_args(kind)))
    if get_origin(kind) is tuple:
        return f"a list such as a,b,c, each {_describe(get_args(kind)[0])}"
    return {bool: "true or false", int: "a whole number", float: "a number", str: "text"}.get(kind, str(kind))


def _fits(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        plain, (low, high) = get_args(kind)
        return _fits(value, plain) and low <= value <= high
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is tuple:
        kinds = get_args(kind)
        return isinstance(value, tuple) and all(map(_fits, value, kinds[:1] * len(value) if ... in kinds else kinds))
    if kind is Any or not isinstance(kind, type):
        return True
    return isinstance(value, int | float if kind is float else kind)


def check(config: Config) -> None:
    for name, kind, value in _leaves(config):
        if not _fits(value, kind):
            raise FerjaxError(f"config.{name} must be {_describe(kind)}, not {value!r}.")
    if not config.init_from and config.epochs == 0:
        raise FerjaxError("With epochs=0, config.init_from must name a trained model.")
    if not (config.init_from or config.backbone) and (config.freeze_trunk or config.frozen_layers):
        raise FerjaxError("With freeze_trunk or frozen_layers, config.init_from or config.backbone must give weights.")
    if not config.teacher and config.distillation != Distillation():
        raise FerjaxError("config.distillation would have no effect, since config.teacher names no model.")
    for part, kind in PLUGGABLE.items():
        if (own := getattr(config, part)).function is None:
            continue
        if not callable(own.function):
            raise FerjaxError(f"config.{part} must be a {kind.__name__} or a function, such as {_FORMS[part]}.")
        if idle := [name for name in _REPLACED.get(part, ()) if getattr(own, name) != getattr(kind(), name)]:
            raise FerjaxError(
                f"config.{part}.{idle[0]} would have no effect, since config.{part} is your own function."
            )
    how = config.preprocessing
    if {len(how.mean), len(how.deviation)} - {0, 1, how.channels} or 0 in how.deviation:
        raise FerjaxError(
            "config.preprocessing.mean and deviation take one value or one for each channel, and no deviation is 0."
        )
    if config.protocol.folds == 1:
        raise FerjaxError("config.protocol.folds must be 0 (a hold-out) or at least 2.")
