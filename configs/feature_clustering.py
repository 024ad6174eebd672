"""A small CNN, k-means on each face's feature maps, and a classifier on the centres, on FER2013.

python launch.py --config configs/feature_clustering.py[:VARIANT,...]

The paper reports 67.94% for the CNN alone and 71.67% with clustering.
Measured: 66.0% and 64.8%, in 79 minutes on one Zen 5 core. docs/results.md has the variants.
"""

from ferjax.clustering import Clustering
from ferjax.config import NOT_THE_PAPERS, Augment, Config, Loss, Optimizer, Preprocessing
from ferjax.models.feature_clustering import FeatureClustering


def get_config() -> Config:
    return Config(
        model=FeatureClustering(),
        epochs=100,
        batch_size=128,
        optimizer=Optimizer("adam", learning_rate=1e-3, decay_epochs=(60, 85), decay_factor=0.1),
        procedure=Clustering(clusters=(40,)),
        citation="Liu Quanming and Xin Yangyang",
    )


def tuned(config: Config) -> None:
    """Not the paper's recipe: a deeper CNN that still ends in 64 maps of 12x12, trained as `compact` is."""
    config.note = NOT_THE_PAPERS
    config.model = FeatureClustering(
        multiples=(1, 2, 2, 4, 4, 4, 4, 2), stride=2, pools=(3,), pool_dropout=0, dense_dropout=0.2
    )
    config.epochs, config.batch_size, config.preprocessing = 52, 256, Preprocessing(standardize=True)
    config.optimizer = Optimizer("muon", learning_rate=0.02, schedule="linear", adam_ratio=0.05, weight_decay=0.05)
    config.augment = Augment(mirror=True, rotation=12, zoom=0.15, shift=3, lighting=0.2, erase=0.3, mixup=0.25)
    config.loss = Loss(label_smoothing=0.1)
    config.procedure.learning_rate = 0.004  # all of that classifier is Adam's, at a twentieth of this


def cnn_only(config: Config) -> None:
    config.procedure.clusters = ()


def svm(config: Config) -> None:
    config.procedure.classifier = "svm"


def k_sweep(config: Config) -> None:
    config.procedure.clusters = (10, 20, 30, 40, 50, 64)


def unclustered(config: Config) -> None:
    """The control: the same last classifier on all 64 maps."""
    config.procedure.clusters = (64,)


def end_to_end(config: Config) -> None:
    """One stage, whose gradients pass through the cluster means: the authors' future work."""
    config.model = config.model.clone(clusters=40)
    cnn_only(config)


def ckplus(config: Config) -> None:
    config.dataset, config.batch_size = "ckplus", 32


def paper_folds(config: Config) -> None:
    """Split CK+ by frame, as published, so that a test face has near-copies in training."""
    config.protocol.by_subject, config.protocol.validation_fraction = False, 0


VARIANTS = [tuned, cnn_only, svm, k_sweep, unclustered, end_to_end, ckplus, paper_folds]
PAPER_ACCURACY = {
    "": 0.7167,
    "tuned": 0.7167,
    "tuned,cnn_only": 0.6794,
    "k_sweep": 0.7167,
    "cnn_only": 0.6794,
    "ckplus,paper_folds": 0.8698,
}
