"""A small network on faces that ferjax draws itself: no data, no download, and the same path as a real run.

python launch.py --config configs/demo.py

Under a minute on two cores. Its score shows that the installation works, and is no benchmark.
"""

from ferjax.config import Augment, Config, Optimizer
from ferjax.manifest import Preprocessing
from ferjax.models.compact import Compact


def get_config() -> Config:
    return Config(
        model=Compact(stem=16, widths=(32, 48, 64), depths=(0, 1, 1)),
        dataset="demo",
        epochs=8,
        batch_size=64,
        preprocessing=Preprocessing(standardize=True),
        optimizer=Optimizer(learning_rate=0.01, decay_epochs=(6,)),
        augment=Augment(mirror=True, rotation=5, shift=1),
        checkpoint_seconds=0,
    )
