"""One file for each architecture."""

from ferjax.models.network import Network, Output

__all__ = ["Network", "Output"]
