"""Every source of faces, read into one record of arrays; splits and folds."""

from ferjax.data.dataset import Dataset, Part, Split
from ferjax.data.loading import load

__all__ = ["Dataset", "Part", "Split", "load"]
