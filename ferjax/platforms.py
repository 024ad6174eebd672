"""What ferjax cannot do on this machine or with this installation, and why. The markers in pyproject.toml match it."""

import importlib.util
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from ferjax.errors import FerjaxError


def has_jax_build() -> bool:
    return (platform.system(), platform.machine()) != ("Darwin", "x86_64")


def has_coremltools_build() -> bool:
    return platform.system() == "Darwin" or (platform.system(), platform.machine()) == ("Linux", "x86_64")


@contextmanager
def explaining_missing_packages() -> Iterator[None]:
    """Where ferjax was installed without JAX, a failed import becomes an error that says what to do."""
    try:
        yield
    except (ModuleNotFoundError, FerjaxError) as error:
        missing = error if isinstance(error, ModuleNotFoundError) else error.__cause__  # as from a config file
        if not isinstance(missing, ModuleNotFoundError) or importlib.util.find_spec("jax") is not None:
            raise
        remedy = (
            "For everything else, run `python -m ensurepip` and `python -m pip install .` in ferjax's folder."
            if has_jax_build()
            else "JAX has no build for Intel Macs. On Apple silicon, use a Python that is built for arm64."
        )
        raise FerjaxError(
            f"This needs the package {missing.name}. ferjax is installed without JAX, "
            f"so it can predict only with the shipped models and ONNX files.\n{remedy}"
        ) from error
