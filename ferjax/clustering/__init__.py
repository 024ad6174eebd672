"""The clustering paper's three stages, as a `Procedure` that a config plugs in."""

from ferjax.clustering.procedure import Clustering

__all__ = ["Clustering"]
