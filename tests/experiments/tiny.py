"""A config that trains in a moment, and still has BatchNorm, dropout, augmentation and a schedule."""

from ferjax.config import Augment, Config, Optimizer
from ferjax.manifest import Preprocessing
from ferjax.models.compact import Compact


def get_config():
    return Config(
        model=Compact(stem=8, widths=(8,), depths=(0,), dropout=0.1, pooled=False),
        dataset="demo",
        epochs=3,
        batch_size=64,
        preprocessing=Preprocessing(standardize=True),
        optimizer=Optimizer("sgd", learning_rate=0.02, decay_epochs=(2,)),
        augment=Augment(mirror=True, rotation=5, mixup=0.2),
        checkpoint_seconds=0,
    )
