"""The shallow network on FER2013, and its transfer to CK+.

python launch.py --config configs/shallow_cnn.py
python launch.py --config configs/shallow_cnn.py:ckplus_finetune      # starts from runs/shallow_cnn

The paper reports 70% on FER2013; on CK+, 76% unchanged and 96% tuned.
Measured on FER2013: 70.1% after 80 of its 300 epochs, in 2.4 hours on two Zen 3 cores.
`tuned` scores 71.5%, in 2.2 hours on one Zen 5 core that other work shared. docs/results.md has the rest.
"""

from ferjax.config import NOT_THE_PAPERS, Augment, Config, Loss, Optimizer, Preprocessing, Protocol
from ferjax.models.shallow_cnn import ShallowCNN

SHARED_WITH_CKPLUS = ("angry", "disgust", "fear", "happy", "sad", "surprise")


def get_config() -> Config:
    return Config(
        model=ShallowCNN(),
        epochs=300,
        batch_size=128,
        optimizer=Optimizer("adam", learning_rate=0.01, schedule="linear"),
        # Disgust grows from 436 images to 0.24 of happy's 7,215, which makes 30,000 in all.
        augment=Augment(mirror=True, zoom=0.1, brightness=0.2, rotation=10, oversample=0.24),
        protocol=Protocol(retake_statistics=40),
        citation="Zhang Dongxiao and Chen Yanxiang",
    )


def tuned(config: Config) -> None:
    """Not the paper's recipe: its network with less dropout, trained as `compact` is."""
    config.note = NOT_THE_PAPERS
    config.model = ShallowCNN(pool_dropout=0.05, head_dropout=0.1)
    config.epochs, config.batch_size, config.preprocessing = 70, 256, Preprocessing(standardize=True)
    config.optimizer = Optimizer("muon", learning_rate=0.02, schedule="linear", weight_decay=0.05)
    config.augment = Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.2, erase=0.3, mixup=0.25)
    config.loss = Loss(label_smoothing=0.1)


def ckplus_transfer(config: Config) -> None:
    """The FER2013 model, unchanged, on a random fifth of CK+, three times."""
    config.dataset, config.init_from, config.epochs = "ckplus", "runs/shallow_cnn", 0
    config.protocol = Protocol(repeats=3, validation_fraction=0, classes=SHARED_WITH_CKPLUS)


def ckplus_finetune(config: Config) -> None:
    """Its last layer tuned on four fifths of CK+, and tested on the rest."""
    config.dataset, config.init_from, config.epochs = "ckplus", "runs/shallow_cnn", 60
    config.freeze_trunk, config.batch_size = True, 32
    config.optimizer = Optimizer("adam", learning_rate=0.01, decay_epochs=(40, 50), decay_factor=0.2)
    config.protocol = Protocol(validation_fraction=0, classes=SHARED_WITH_CKPLUS)


def paper_folds(config: Config) -> None:
    """Split CK+ by frame, as published, so that a test face has near-copies in training."""
    config.protocol.by_subject = False


VARIANTS = [tuned, ckplus_transfer, ckplus_finetune, paper_folds]
PAPER_ACCURACY = {"": 0.70, "tuned": 0.70, "ckplus_transfer,paper_folds": 0.76, "ckplus_finetune,paper_folds": 0.96}
