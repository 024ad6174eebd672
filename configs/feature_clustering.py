"""A small CNN, k-means on each face's feature maps, and a classifier on the centres, on FER2013.

python launch.py --config configs/feature_clustering.py[:VARIANT,...]

The paper reports 67.94% for the CNN alone and 71.67% with clustering. docs/results.md has what was measured, with its
hardware and time.
"""

from ferjax.config import Clustering, Config, Optimizer
from ferjax.models.feature_clustering import FeatureClustering


def get_config() -> Config:
    return Config(
        model=FeatureClustering(),
        epochs=100,
        batch_size=128,
        optimizer=Optimizer("adam", learning_rate=1e-3, decay_epochs=(60, 85), decay_factor=0.1),
        clustering=Clustering(clusters=(40,)),
        citation="Liu Quanming and Xin Yangyang",
    )


def cnn_only(config: Config) -> None:
    config.clustering.clusters = ()


def svm(config: Config) -> None:
    config.clustering.classifier = "svm"


def k_sweep(config: Config) -> None:
    config.clustering.clusters = (10, 20, 30, 40, 50, 64)


def end_to_end(config: Config) -> None:
    """One stage, whose gradients pass through the cluster means: the authors' future work."""
    config.model = config.model.clone(clusters=40)
    cnn_only(config)


def ckplus(config: Config) -> None:
    config.dataset, config.batch_size = "ckplus", 32


def paper_folds(config: Config) -> None:
    """Split CK+ by frame, as published, so that a test face has near-copies in training."""
    config.protocol.by_subject, config.protocol.validation_fraction = False, 0


VARIANTS = [cnn_only, svm, k_sweep, end_to_end, ckplus, paper_folds]
PAPER_ACCURACY = {"": 0.7167, "k_sweep": 0.7167, "cnn_only": 0.6794, "ckplus,paper_folds": 0.8698}
