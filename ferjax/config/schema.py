"""A config's fields, with their types and ranges.

A field's default never changes, and a new field's default does what was done without it: stored runs rely on that.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from ferjax.manifest import Preprocessing
from ferjax.ranges import Amount, Chance, Count, Fraction, Positive, Range


@dataclass(slots=True)
class Optimizer:
    name: Literal["adam", "sgd", "muon"] = "adam"
    learning_rate: Amount = 1e-3
    schedule: Literal["step", "linear", "cosine"] = "step"  # the last two: a short warm-up, then down to zero
    decay_epochs: tuple[int, ...] = ()  # after each of these epochs of the full recipe, multiply by `decay_factor`
    decay_factor: Chance = 0.1
    momentum: Fraction = 0.9
    weight_decay: Amount = 0.0  # SGD adds it to the gradient; Adam and Muon decouple it, and decay only kernels
    clip: Amount = 0.0  # bound on each gradient value; 0 for none
    average: Fraction = 0.0  # decay of a moving average of the weights, which is then the model; 0 for none
    adam_ratio: Amount = 0.25  # Muon leaves all but convolution kernels to Adam, at this fraction of its own rate
    layer_decay: Chance = 1.0  # each of the network's layers learns at this fraction of the next one's rate
    head_ratio: Amount = 1.0  # the last layer alone learns at this multiple of the rate
    warm_up_steps: Count = 0  # the rate takes at least this many steps to rise, so a very short run never reaches it
    function: Callable[[int], Any] | None = None  # the run's steps -> an Optax transformation; only `average` joins it


@dataclass(slots=True)
class Augment:
    """Each amount is the largest, and is drawn uniformly in both directions for each image.

    A pixel here is a 48th of the face's side, at any size.
    """

    mirror: bool = False
    rotation: Amount = 0.0  # degrees
    zoom: Fraction = 0.0  # fraction of the size
    stretch: Fraction = 0.0  # the same, for width against height
    shift: Amount = 0.0  # pixels
    perspective: Fraction = 0.0  # change of scale from the centre to an edge
    random_crop: bool = False  # move `preprocessing.crop` about the image, by whole pixels
    brightness: Fraction = 0.0  # fraction of each pixel's value
    lighting: Amount = 0.0  # log of the gamma, and of a gain that runs across the face
    blur: Chance = 0.0  # chance of a Gaussian blur of up to 1.5 pixels
    noise: Chance = 0.0  # chance of Gaussian noise of up to 12 grey levels, as from a camera in poor light
    erase: Chance = 0.0  # chance of covering a rectangle
    mixup: Chance = 0.0  # chance of blending in up to half of another image and its label
    oversample: Chance = 0.0  # repeat rare classes until each has this fraction of the largest's count
    function: Callable[[Any, Any], Any] | None = (
        None  # (key, float [size, size, channels] in 0-255) -> the same; comes last
    )


@dataclass(slots=True)
class Loss:
    class_weights: bool = False  # (largest class's count) / (this class's count), after oversampling
    label_smoothing: Fraction = 0.0
    votes: bool = True  # learn the distribution of votes where the data has one, not its top class
    angular_margin: Positive = 4  # A-Softmax's m, for a network with an angular head
    blend_decay: Amount = 0.12  # A-Softmax's L is max(blend_floor, 1000 / (1 + blend_decay step))
    blend_floor: Amount = 5.0
    function: Callable[[Any, Any], Any] | None = (
        None  # (Output, targets [n, classes]) -> [n], in place of cross-entropy
    )


@dataclass(slots=True)
class Protocol:
    folds: Count = 0  # k-fold cross-validation; 0 for a hold-out
    repeats: Positive = 1  # with seeds seed, seed + 1, ...
    by_subject: bool = True  # keep each person on one side, where the data has subject ids
    test_fraction: Annotated[float, Range(0.01, 0.9)] = 0.2  # of data that has no such split of its own
    validation_fraction: Annotated[float, Range(0, 0.5)] = 0.1
    views: Literal["single", "mirror", "ten_crop"] = "single"  # at test time
    classes: tuple[str, ...] = ()  # keep only these; empty for all
    noisy_copies: Count = 0  # of each image, with noise about the eyes
    prior_correction: Chance = 0.0  # afterwards, subtract this much of each class's log frequency from its logit
    class_offsets: tuple[float, ...] = ()  # afterwards, add these to the logits: one for each class
    calibrate: bool = False  # afterwards, fit the softmax's temperature on validation
    retake_statistics: Count = 0  # before those, take BatchNorm's on this many batches without dropout or augmentation


@dataclass(slots=True)
class Distillation:
    """How a network learns from `Config.teacher`."""

    weight: Chance = 0.5  # the teachers' share of a labelled face's target
    temperature: Annotated[float, Range(0.1, 100)] = 1.0  # above 1, it softens their answers
    views: Literal["single", "mirror", "ten_crop"] = "mirror"  # of each face, over which their answers are averaged
    unlabelled: str = ""  # a folder of more faces, which learn from the teachers alone
    live: bool = False  # teachers answer each augmented batch, which adds their cost to every step


@dataclass(slots=True)
class Config:
    model: Any  # a `ferjax.models.Network`. Its number of classes comes from the data
    dataset: str = "fer2013"  # a published set's name, or anything else that `--data` takes
    epochs: Count = 100  # 0 only tests `init_from`
    batch_size: Positive = 128
    seed: Count = 0
    max_steps: Count = 0  # cut each fold or stage to this many steps, with its schedule scaled to fit; 0 for no cut
    init_from: str = ""  # a MODEL whose weights to start from
    backbone: str = ""  # pretrained weights to start from: a name on Hugging Face, or a safetensors file or its folder
    freeze_trunk: bool = False  # train only the last layer
    frozen_layers: Count = 0  # the first so many of the network's layers keep their weights
    teacher: tuple[str, ...] = ()  # one MODEL or several, whose answers are learnt beside the labels
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    optimizer: Optimizer = field(default_factory=Optimizer)
    augment: Augment = field(default_factory=Augment)
    loss: Loss = field(default_factory=Loss)
    protocol: Protocol = field(default_factory=Protocol)
    distillation: Distillation = field(default_factory=Distillation)
    procedure: Any = None  # a `ferjax.experiments.Procedure`, to train in several stages; None for one stage
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: bfloat16 where the hardware has it
    resident_gb: Amount = 1.0  # data up to this size stays on the devices; larger data is read batch by batch
    checkpoint_seconds: Amount = 60.0  # between checkpoints; 0 for one after each epoch
    citation: str = ""
    note: str = ""  # what a reader of the results should know
    # Set when the config is loaded:
    name: str = "run"  # NAME[-VARIANTS]
    recipe_epochs: Count = 0  # `epochs` before any override, which `optimizer.decay_epochs` counts in
    paper_accuracy: float | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        """`loss=f` is short for `loss=Loss(function=f)`, and likewise for `optimizer` and `augment`."""
        if (kind := PLUGGABLE.get(name)) and not isinstance(value, kind):
            value = kind(function=value)
        if name == "teacher" and isinstance(value, str):
            value = (value,)
        object.__setattr__(self, name, value)


PLUGGABLE: dict[str, Any] = {"optimizer": Optimizer, "augment": Augment, "loss": Loss}
