"""ResNet-50 with CBAM, a class-weighted loss and balancing augmentation, on FER2013.

python launch.py --config configs/cbam_resnet50.py[:VARIANT,...]

The paper reports 72.38%.
Measured: 59.6% after 15 of its 200 epochs, in 59 minutes on one Zen 5 core.
`pretrained` scores 67.7% after 7 of its 15 epochs, in 2.4 hours on two Zen 3 cores.
docs/results.md has short runs of `no_cbam` and `no_weights` on a smaller network.
"""

from dataclasses import replace

from ferjax.config import NOT_THE_PAPERS, Augment, Config, Loss, Optimizer
from ferjax.manifest import Preprocessing
from ferjax.models.backbones import IMAGENET_GREY
from ferjax.models.cbam_resnet50 import CBAMResNet50


def get_config() -> Config:
    return Config(
        model=CBAMResNet50(),
        epochs=200,
        batch_size=128,
        optimizer=Optimizer("adam", learning_rate=1e-3, decay_epochs=tuple(range(70, 200, 10)), decay_factor=0.8),
        augment=Augment(zoom=0.1, rotation=10, shift=4, perspective=0.1, oversample=0.5),
        loss=Loss(class_weights=True),
        citation="Xie Yincheng, Li Xi, Li Tian and Li Congcong",
    )


def pretrained(config: Config) -> None:
    """Not the paper's recipe: ImageNet's weights, larger faces that are mirrored too, and no rebalancing."""
    config.note, config.backbone = NOT_THE_PAPERS, "timm/resnet50.a1_in1k"
    config.epochs, config.batch_size, config.preprocessing = 15, 64, replace(IMAGENET_GREY, size=96)
    config.optimizer = Optimizer("adam", learning_rate=1e-3, schedule="linear", weight_decay=0.05)
    config.augment = Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.2, erase=0.3)
    config.loss = Loss(label_smoothing=0.1)


def no_cbam(config: Config) -> None:
    config.model = config.model.clone(attention=False)


def no_weights(config: Config) -> None:
    config.loss.class_weights = False


def no_augment(config: Config) -> None:
    config.augment = Augment()


def small_stem(config: Config) -> None:
    config.model = config.model.clone(small_stem=True)


def ckplus(config: Config) -> None:
    config.dataset, config.epochs, config.batch_size = "ckplus", 150, 32
    config.optimizer.decay_epochs = tuple(range(60, 150, 10))
    config.preprocessing = Preprocessing(equalize=True)


VARIANTS = [pretrained, no_cbam, no_weights, no_augment, small_stem, ckplus]
PAPER_ACCURACY = {
    "": 0.7238,
    "pretrained": 0.7238,
    "no_cbam,no_weights": 0.7049,
    "no_cbam,no_weights,no_augment": 0.7005,
}
