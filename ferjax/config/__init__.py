"""Everything that defines a run. A config file builds one `Config`; `--config.a.b=VALUE` changes any field of it."""

from ferjax.config.schema import Augment, Config, Loss, Optimizer, Protocol
from ferjax.manifest import Preprocessing

__all__ = ["Augment", "Config", "Loss", "Optimizer", "Preprocessing", "Protocol"]
