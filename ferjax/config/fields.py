"""A config's fields by their dotted names: listing, changing and checking them."""

import ast
import dataclasses
import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args, get_origin

from ferjax.config.schema import Config
from ferjax.errors import FerjaxError, unknown_name


def _leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted name, type and value of every field."""
    for field in dataclasses.fields(node):
        if prefix == "model." and field.name in ("parent", "name", "classes"):  # Flax's own, and the data's
            continue
        value = getattr(node, field.name)
        if prefix == "model." and field.name not in node.options():  # one that only its class can give
            continue
        if dataclasses.is_dataclass(value):
            yield from _leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type, value


def flatten(config: Config) -> dict[str, Any]:
    """The config as JSON values, by the names that overrides use."""
    values = json.loads(json.dumps({name: value for name, _, value in _leaves(config)}))
    return {"model": config.model.architecture(), **values}


def unflatten(values: dict[str, Any], model: Any) -> Config:
    """The inverse of `flatten`, for a network that is already built. A field that is absent keeps its default."""
    config = Config(model)
    for name, _, _ in _leaves(config):
        if name in values and not name.startswith("model."):
            value = tuple(values[name]) if isinstance(values[name], list) else values[name]
            config = _replaced(config, name.split("."), value)
    return config


def _replaced(node: Any, path: list[str], value: Any) -> Any:
    return dataclasses.replace(node, **{path[0]: _replaced(getattr(node, path[0]), path[1:], value)}) if path else value


def overridden(config: Config, override: str) -> Config:
    name, equals, text = override.partition("=")
    kinds = {name: kind for name, kind, _ in _leaves(config)}
    if name not in kinds:
        nested = [known for known in kinds if known.endswith(f".{name}")]
        raise unknown_name("config field", name, nested or kinds)
    if not equals:
        raise FerjaxError(f"--config.{name} needs a value: --config.{name}=VALUE.")
    try:
        return _replaced(config, name.split("."), _parse(text, kinds[name]))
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
    return isinstance(value, int | float) if kind is float else not isinstance(kind, type) or isinstance(value, kind)


def check(config: Config) -> None:
    for name, kind, value in _leaves(config):
        if not _fits(value, kind):
            raise FerjaxError(f"config.{name} must be {_describe(kind)}, not {value!r}.")
    if not config.init_from and (config.epochs == 0 or config.freeze_trunk):
        raise FerjaxError("With epochs=0 or freeze_trunk, config.init_from must name a trained model.")
    how = config.preprocessing
    if {len(how.mean), len(how.deviation)} - {0, 1, how.channels} or 0 in how.deviation:
        raise FerjaxError(
            "config.preprocessing.mean and deviation take one value or one for each channel, and no deviation is 0."
        )
    if config.protocol.folds == 1:
        raise FerjaxError("config.protocol.folds must be 0 (a hold-out) or at least 2.")
