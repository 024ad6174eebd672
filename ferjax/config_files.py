"""Reading `FILE.py:VARIANT,...` and `FIELD=VALUE` overrides into a checked `Config`.

A config file defines `get_config()`. It may define `VARIANTS`, a list of functions that each change a config, and
`PAPER_ACCURACY`, the published figure for each combination of variants.
"""

import ast
import dataclasses
import re
import runpy
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from ferjax.config import Config
from ferjax.errors import FerjaxError, unknown_name

_PACKAGE = Path(__file__).parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"  # wheel, checkout


def load_config(spec: str, overrides: Iterable[str] = ()) -> Config:
    """`spec` is a file or a built-in config's name, then optionally a colon and variants separated by commas."""
    match = re.fullmatch(r"(.+):([^:/\\]*)", spec)
    location, chosen = (match[1], [name.strip() for name in match[2].split(",") if name]) if match else (spec, [])
    path = _find(location)
    try:
        file = runpy.run_path(str(path))
        if "get_config" not in file:
            raise FerjaxError(f"{path} defines no get_config().")
        config: Config = file["get_config"]()
        variants = {variant.__name__: variant for variant in file.get("VARIANTS", ())}
        for name in chosen:
            if name not in variants:
                raise unknown_name(f"variant of {path.stem}", name, variants)
            variants[name](config)
    except FerjaxError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        raise FerjaxError(f"{path}{f', line {lines[-1]}' if lines else ''}: {error}") from error

    figures = {frozenset(filter(None, names.split(","))): a for names, a in file.get("PAPER_ACCURACY", {}).items()}
    config.name = "-".join([path.stem, *chosen])
    config.recipe_epochs = config.epochs
    config.paper_accuracy = figures.get(frozenset(chosen))
    for override in overrides:
        config = _override(config, override)
    check(config)
    return config


def _find(location: str) -> Path:
    path = Path(location)
    if path.is_file():
        return path
    built_in = {file.stem: file for file in CONFIGS.glob("*.py")}
    if path.parent not in (Path(), Path("configs")):
        raise FerjaxError(f"{path}: no such config file.")
    if path.stem not in built_in:
        raise unknown_name("config", path.stem, built_in)
    return built_in[path.stem]


def _leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted name, type and value of every field."""
    for field in dataclasses.fields(node):
        if prefix == "model." and field.name in ("parent", "name", "classes"):  # Flax's own, and the data's
            continue
        value = getattr(node, field.name)
        if dataclasses.is_dataclass(value):
            yield from _leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type, value


def flatten(config: Config) -> dict[str, Any]:
    """The config as JSON values, by the names that overrides use."""
    values = {name: list(value) if isinstance(value, tuple) else value for name, _, value in _leaves(config)}
    return {"model": config.model.architecture(), **values}


def _replaced(node: Any, path: list[str], value: Any) -> Any:
    return dataclasses.replace(node, **{path[0]: _replaced(getattr(node, path[0]), path[1:], value)}) if path else value


def _override(config: Config, override: str) -> Config:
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
    return text if get_origin(kind) is Literal else ast.literal_eval(text)


def _describe(kind: Any) -> str:
    if get_origin(kind) is Annotated:
        plain, (low, high) = get_args(kind)
        return f"{_describe(plain)} from {low:g} " + (f"to {high:g}" if high < 1e9 else "up")
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(get_args(kind))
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
        return isinstance(value, tuple) and all(_fits(item, get_args(kind)[0]) for item in value)
    return isinstance(value, int | float) if kind is float else not isinstance(kind, type) or isinstance(value, kind)


def check(config: Config) -> None:
    for name, kind, value in _leaves(config):
        if not _fits(value, kind):
            raise FerjaxError(f"config.{name} must be {_describe(kind)}, not {value!r}.")
    if not config.init_from and (config.epochs == 0 or config.freeze_trunk):
        raise FerjaxError("With epochs=0 or freeze_trunk, config.init_from must name a trained model.")
    if config.protocol.folds == 1:
        raise FerjaxError("config.protocol.folds must be 0 (a hold-out) or at least 2.")
