"""Reading `FILE.py:VARIANT,...` and `FIELD=VALUE` overrides into a checked `Config`.

A config file defines `get_config()`. It may define `VARIANTS`, a list of functions that each change a config, and
`PAPER_ACCURACY`, the published figure for each combination of variants. A run's own config.json is read too.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from ferjax.config import Config
from ferjax.config.fields import OWN_CODE, check, overridden, unflatten
from ferjax.errors import FerjaxError, unknown_name
from ferjax.models import naming
from ferjax.runs.record import CONFIG_FILE, read_record
from ferjax.user_code import running

_PACKAGE = Path(__file__).parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"  # wheel, checkout


def load_config(spec: str, overrides: Iterable[str] = (), code: str | Path | None = None) -> Config:
    """`spec` is a file or a built-in config's name, then optionally a colon and variants separated by commas.

    It can also be a run's config.json, which needs the file `code` if the network is the user's own.
    """
    config = _saved(Path(spec).parent, code) if is_saved(spec) else _written(spec)
    naming.check_reloadable(config.model)
    config = overridden(config, overrides)
    check(config)
    return config


def is_saved(spec: str) -> bool:
    return Path(spec).name == CONFIG_FILE


def _saved(run: Path, code: str | Path | None) -> Config:
    from ferjax.clustering import Clustering

    record = read_record(run)
    own = naming.networks_in(Path(code)) if code else []
    network, *others = naming.candidates(record.config["model"], own, exact=record.format_version > 1)
    if others:
        raise FerjaxError(f"{run} does not name its network's class. Give --code a file that has only that class.")
    options = {name.removeprefix("model."): v for name, v in record.config.items() if name.startswith("model.")}
    procedure = record.config["procedure"]
    if OWN_CODE in record.config.values() or procedure not in (None, Clustering.name()):
        raise FerjaxError(f"{run} was trained with functions of its own, so only its config file can continue it.")
    return unflatten(record.config, naming.build(network, options), Clustering() if procedure else None)


def _written(spec: str) -> Config:
    match = re.fullmatch(r"(.+):([^:/\\]*)", spec)
    location, chosen = (match[1], [name.strip() for name in match[2].split(",") if name]) if match else (spec, [])
    path = _find(location)
    with running(path) as file:
        if "get_config" not in file:
            raise FerjaxError(f"{path} defines no get_config().")
        config: Config = file["get_config"]()
        variants = {variant.__name__: variant for variant in file.get("VARIANTS", ())}
        for name in chosen:
            if name not in variants:
                raise unknown_name(f"variant of {path.stem}", name, variants)
            variants[name](config)
        figures = {frozenset(filter(None, key.split(","))): a for key, a in file.get("PAPER_ACCURACY", {}).items()}
        config.name = "-".join([path.stem, *chosen])
        config.recipe_epochs = config.epochs
        config.paper_accuracy = figures.get(frozenset(chosen))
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
