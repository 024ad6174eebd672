"""Facial expression recognition in JAX and Flax."""

from typing import TYPE_CHECKING, Any

from ferjax.errors import FerjaxError

if TYPE_CHECKING:
    from ferjax.recognizer import Recognizer

__version__ = "0.1.0"
__all__ = ["FerjaxError", "Recognizer", "__version__"]


def __getattr__(name: str) -> Any:
    """Import `Recognizer` on first use, which keeps `import ferjax` instant."""
    if name == "Recognizer":
        from ferjax.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module 'ferjax' has no attribute {name!r}")
