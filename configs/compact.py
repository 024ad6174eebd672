"""ferjax's own network."""

from ferjax.config import Augment, Config, Loss, Optimizer, Protocol
from ferjax.manifest import Preprocessing
from ferjax.models.compact import Compact


def get_config() -> Config:
    return Config(
        model=Compact(),
        dataset="ferplus",
        epochs=60,
        batch_size=256,
        preprocessing=Preprocessing(standardize=True),
        optimizer=Optimizer("muon", learning_rate=0.02, schedule="linear", weight_decay=0.03),
        augment=Augment(mirror=True, rotation=12, zoom=0.15, shift=3, erase=0.25),
        protocol=Protocol(calibrate=True),
    )


def fer2013(config: Config) -> None:
    config.dataset, config.loss, config.protocol.views = "fer2013", Loss(label_smoothing=0.1), "mirror"


def nano(config: Config) -> None:
    config.model = Compact(stem=16, widths=(24, 48, 96), depths=(0, 1, 1))


VARIANTS = [fer2013, nano]
