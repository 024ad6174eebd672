"""One file for each architecture. A file that defines a `Network` is found by its name; nothing lists them."""

import importlib
import pkgutil

from ferjax.models.network import Network, Output

__all__ = ["Network", "Output", "architectures"]


def architectures() -> dict[str, type[Network]]:
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    names = {module.__name__ for module in modules}
    return {network.architecture(): network for network in Network.__subclasses__() if network.__module__ in names}
