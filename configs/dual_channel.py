"""The dual-channel network with Maxout and A-Softmax, on FER2013.

python launch.py --config configs/dual_channel.py[:VARIANT]

The paper reports about 68.2% with ReLU and cross-entropy, and more with this recipe.
Measured: 68.1%, in 2.3 hours on one Zen 3 core that other work shared. docs/results.md has the variants.
"""

from ferjax.config import NOT_THE_PAPERS, Augment, Config, Loss, Optimizer
from ferjax.manifest import Preprocessing
from ferjax.models.dual_channel import DualChannel


def get_config() -> Config:
    return Config(
        model=DualChannel(multiples=(1, 2, 4, 6, 8), stride=2, max_pools=(2, 3), average_pools=(5,)),
        epochs=72,
        batch_size=256,
        preprocessing=Preprocessing(standardize=True),
        optimizer=Optimizer("adam", learning_rate=1e-3, schedule="linear", weight_decay=0.5),
        augment=Augment(mirror=True, rotation=20),
        loss=Loss(angular_margin=4, blend_floor=30),
        citation="Zhang Linlin, Chen Zhiyu and Zhang Xiao",
    )


def no_augment(config: Config) -> None:
    config.augment = Augment()


def no_maxout(config: Config) -> None:
    config.model = config.model.clone(maxout_pieces=0)


def maxout_softmax(config: Config) -> None:
    config.model = config.model.clone(angular=False)


def relu_softmax(config: Config) -> None:
    """The paper's first experiments: ReLU, cross-entropy, keep probabilities of 0.9, and no augmentation."""
    config.model = config.model.clone(maxout_pieces=0, angular=False, convolution_dropout=0.1, dense_dropout=0.1)
    no_augment(config)


def single_channel(config: Config) -> None:
    relu_softmax(config)
    config.model = config.model.clone(second_channel=())


def wide_2048(config: Config) -> None:
    relu_softmax(config)
    config.model = config.model.clone(first_channel=(2048, 1024), second_channel=(1024, 256))


def wide_4096(config: Config) -> None:
    relu_softmax(config)
    config.model = config.model.clone(first_channel=(4096, 4096), second_channel=(256, 256))


def tuned(config: Config) -> None:
    """Not the paper's recipe: its network with less dropout, trained as `compact` is."""
    config.note = NOT_THE_PAPERS
    config.model = config.model.clone(convolution_dropout=0.0, dense_dropout=0.2)
    config.epochs = 80
    config.optimizer = Optimizer("muon", learning_rate=0.02, schedule="linear", adam_ratio=0.02, weight_decay=0.05)
    config.augment = Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.2, erase=0.3, mixup=0.25)
    config.loss = Loss(angular_margin=4, blend_floor=30, label_smoothing=0.1)


VARIANTS = [tuned, no_augment, no_maxout, maxout_softmax, relu_softmax, single_channel, wide_2048, wide_4096]
PAPER_ACCURACY = {"relu_softmax": 0.682, "single_channel": 0.672, "relu_softmax,single_channel": 0.672}
