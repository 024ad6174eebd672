"""From what a saved model says of its network, a name and fields, back to that very network."""

import dataclasses
import importlib
import json
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ferjax.errors import FerjaxError, unknown_name
from ferjax.models.network import PACKAGE, Network
from ferjax.user_code import running


def _networks(values: Iterable[Any]) -> list[type[Network]]:
    return list({value: None for value in values if isinstance(value, type) and Network in value.__mro__[1:]})


def architectures() -> dict[str, type[Network]]:
    """The networks in `ferjax/models/`, by name. Nothing lists them."""
    files = pkgutil.iter_modules([str(Path(__file__).parent)])
    modules = [importlib.import_module(f"{PACKAGE}.{file.name}") for file in files]
    found = _networks(value for module in modules for value in vars(module).values())
    return {network.architecture(): network for network in found if network.is_built_in()}


def networks_in(code: Path) -> list[type[Network]]:
    """The networks that a file defines or imports. This runs the file."""
    if not code.is_file():
        raise FerjaxError(f"{code}: no such file. --code takes the Python file that defines the network.")
    with running(code) as names:
        return _networks(names.values())


def candidates(name: str, own: list[type[Network]], *, exact: bool = True) -> list[type[Network]]:
    """The classes that a saved name can mean, among ferjax's and the user's `own`.

    A name that is not `exact` is only that of the file, which may define several.
    """
    if ":" in name:
        file, _, wanted = name.rpartition(":")
        if found := [network for network in own if network.__name__ == wanted and not network.is_built_in()]:
            return [network for network in found if network.architecture() == name] or found
        raise FerjaxError(
            f"This model's network is the class {wanted} of {file}, and ferjax runs no file unless you name it. "
            f"Add --code with the path of {file}."
        )
    known = architectures()
    if found := [network for key, network in known.items() if (key if exact else key.partition(".")[0]) == name]:
        return [network for network in found if network in own] or found
    if exact:
        raise unknown_name("architecture", name, known)
    if not own:
        raise FerjaxError(f"Unknown architecture {name!r}. If it is your own network, name its file with --code.")
    return own


def build(network: type[Network], options: dict[str, Any]) -> Network:
    """The network with these fields, as JSON holds them."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return network(**{name: frozen(value) for name, value in options.items()})


def check_reloadable(network: Network) -> None:
    """Refuse a network that its saved model could not bring back."""
    if not isinstance(network, Network):
        raise FerjaxError(f"config.model must be an instance of a ferjax.models.Network, not {network!r}.")
    kind = type(network)
    if kind.defining_module.get(kind.__name__) is not kind or "__file__" not in kind.defining_module:
        raise FerjaxError(
            f"A model of {kind.__qualname__} could not be opened again. Define that class at the top level of a file, "
            "under a name that nothing else in the file has."
        )
    options = json.loads(json.dumps(network.options()))
    for field in dataclasses.fields(network):
        if field.name in ("parent", "name") or field.name in options:
            continue
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if getattr(network, field.name) != default:
            raise FerjaxError(
                f"config.model.{field.name} cannot be saved with the weights, since it is not a number, text or a "
                f"tuple of those. Make its value the default in the class {kind.__name__}."
            )
