"""A pretrained backbone, tuned on FER+ or on your own faces.

python launch.py --config configs/pretrained.py[:resnet18|resnet50][,fer2013]
ferjax train --config pretrained:finetune --data FOLDER

The weights are downloaded from Hugging Face, unless --config.backbone names a file or a folder.
Measured: 87.6% on FER+ with the mirror image, in 70 minutes on one Zen 5 core.
`fer2013` scores 67.8% with the mirror image, after 4 of its 6 epochs. docs/models.md has it and `finetune`.
"""

from dataclasses import replace

from ferjax.config import Augment, Config, Loss, Optimizer, Protocol
from ferjax.models.backbones import IMAGENET_COLOUR, IMAGENET_GREY
from ferjax.models.dinov2 import DINOv2
from ferjax.models.resnet import ResNet


def get_config() -> Config:
    """DINOv2-small on FER+. The crop leaves 7x7 patches, and saves a quarter of the work."""
    return Config(
        model=DINOv2(drop_path=0.1),
        backbone="facebook/dinov2-small",
        dataset="ferplus",
        epochs=6,
        batch_size=32,
        frozen_layers=3,
        preprocessing=replace(IMAGENET_GREY, size=112, crop=42),
        optimizer=Optimizer(
            "adam", learning_rate=1.2e-4, schedule="linear", warm_up_steps=150, weight_decay=0.05, layer_decay=0.88
        ),
        augment=Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.25, erase=0.15, oversample=0.05),
        protocol=Protocol(views="mirror", calibrate=True),
    )


def resnet50(config: Config) -> None:
    config.model, config.backbone, config.frozen_layers = ResNet(), "timm/resnet50.a1_in1k", 0
    config.epochs, config.batch_size = 20, 64
    config.preprocessing = replace(config.preprocessing, crop=48)
    config.optimizer = Optimizer("adam", learning_rate=1e-3, schedule="linear", weight_decay=0.05)


def resnet18(config: Config) -> None:
    resnet50(config)
    config.model, config.backbone = ResNet(depths=(2, 2, 2, 2), bottleneck=False), "timm/resnet18.a1_in1k"


def _slow_the_backbone(config: Config) -> None:
    """A low rate under a fast head did best in short runs of DINOv2. docs/models.md has the trials."""
    if isinstance(config.model, DINOv2):
        config.optimizer = replace(config.optimizer, learning_rate=2.5e-5, head_ratio=20, warm_up_steps=0)


def fer2013(config: Config) -> None:
    """FER2013's own labels."""
    config.dataset, config.loss, config.augment.oversample = "fer2013", Loss(label_smoothing=0.1), 0.0
    _slow_the_backbone(config)


def finetune(config: Config) -> None:
    """Your own class folders, in colour."""
    config.preprocessing = replace(IMAGENET_COLOUR, size=112)
    config.epochs, config.augment.oversample, config.loss = 10, 0.5, Loss(label_smoothing=0.1)
    _slow_the_backbone(config)


VARIANTS = [resnet18, resnet50, fer2013, finetune]
