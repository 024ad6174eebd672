"""ferjax's own network, and the recipes of the shipped models.

python launch.py --config configs/compact.py[:quick|fer2013|nano][,distilled]
ferjax train --config compact:finetune --data FOLDER

Measured: 87.5% on FER+ with the mirror image, in 102 minutes on one core. docs/models.md has the variants.
"""

from dataclasses import replace

from ferjax.config import Augment, Config, Distillation, Loss, Optimizer, Protocol
from ferjax.manifest import Preprocessing
from ferjax.models.compact import Compact


def get_config() -> Config:
    """FER+'s votes, with augmentation for faces from outside that data."""
    return Config(
        model=Compact(),
        dataset="ferplus",
        epochs=100,
        batch_size=256,
        preprocessing=Preprocessing(standardize=True),
        optimizer=Optimizer("muon", learning_rate=0.02, schedule="linear", weight_decay=0.05),
        augment=Augment(
            mirror=True,
            rotation=15,
            zoom=0.18,
            stretch=0.08,
            shift=3,
            lighting=0.3,
            blur=0.12,
            noise=0.15,
            erase=0.25,
            oversample=0.1,
        ),
        protocol=Protocol(views="mirror", prior_correction=0.1, calibrate=True),
    )


def nano(config: Config) -> None:
    """So small a network hardly overfits, so it takes less augmentation."""
    config.model = Compact(stem=16, widths=(32, 48, 96), depths=(0, 1, 1), pooled=False)
    config.epochs, config.optimizer.weight_decay, config.protocol.prior_correction = 40, 0.02, 0.2
    config.augment = Augment(mirror=True, rotation=10, zoom=0.12, shift=2, blur=0.05, oversample=0.05)


def fer2013(config: Config) -> None:
    """FER2013's own labels, and no other data."""
    config.dataset, config.loss, config.protocol.prior_correction = "fer2013", Loss(label_smoothing=0.1), 0.0
    config.epochs = 80
    config.augment = Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.2, erase=0.3, mixup=0.25)


def quick(config: Config) -> None:
    """The same in under 20 minutes on two cores, with less augmentation."""
    fer2013(config)
    config.epochs = 24
    config.augment = Augment(mirror=True, rotation=10, zoom=0.1, shift=2)


def distilled(config: Config) -> None:
    """Learn from DINOv2 too. Train `pretrained` first, or `pretrained:fer2013` for `compact:fer2013,distilled`."""
    config.teacher = ("runs/pretrained-fer2013" if config.dataset == "fer2013" else "runs/pretrained",)
    config.distillation = Distillation(temperature=2, views="single")


def first_stage(config: Config) -> None:
    """What `shipped` starts from. DINOv2 teaches `compact`, which teaches `nano`. Teachers also label FairFace."""
    distilled(config)
    config.distillation.unlabelled = "fairface_sample/train"
    config.protocol.prior_correction = 0.0
    # From benchmarks/class_offsets.py, for angry, disgust, fear, happy, sad, surprise, neutral and contempt.
    if config.model == Compact():
        config.epochs, config.protocol.class_offsets = 50, (-0.1, 1.1, 0.8, -0.9, -0.8, 0.4, -0.8, 0.3)
    else:
        config.epochs, config.teacher, config.distillation.views = 120, ("runs/compact-first_stage",), "mirror"
        config.augment = replace(config.augment, zoom=0.18, stretch=0.06, lighting=0.2, blur=0.15)
        config.protocol.class_offsets = (-0.1, 0.7, 0.7, -0.4, -0.3, 0.3, -0.5, -0.3)


def shipped(config: Config) -> None:
    """The shipped models: the first stage, trained on with faces that are also much wider, narrower or more blurred."""
    first_stage(config)
    config.distillation = replace(config.distillation, temperature=1, views="mirror")
    config.teacher, config.optimizer.learning_rate = ("runs/compact-first_stage",), 0.01
    if config.model == Compact():
        config.epochs, config.init_from = 36, "runs/compact-first_stage"
        config.augment = replace(config.augment, stretch=0.25, blur=0.25, oversample=0.25, mixup=0.2)
        config.protocol.class_offsets = (0.1, 0.6, 0.2, -0.4, -0.1, -0.2, -0.2, 0.1)
    else:
        config.epochs, config.init_from = 30, "runs/compact-nano-first_stage"
        config.augment = replace(config.augment, stretch=0.25, oversample=0.15)
        config.protocol.class_offsets = (-0.1, 0.7, 0.7, -0.6, -0.6, 0.1, -0.8, 0.6)


def finetune(config: Config) -> None:
    """Tune a shipped model on your own class folders. `compact:nano,finetune` starts from `nano`."""
    config.init_from = "compact" if config.model == Compact() else "nano"
    config.epochs, config.batch_size = 20, 64
    config.optimizer = Optimizer("adam", learning_rate=2e-3, schedule="linear")
    config.augment = Augment(mirror=True, rotation=10, zoom=0.1, shift=2, oversample=0.5)
    config.protocol = Protocol(calibrate=True)


VARIANTS = [nano, fer2013, quick, distilled, first_stage, shipped, finetune]
