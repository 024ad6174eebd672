"""Which operations of a converted graph may lose precision, by one rule for every format."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ferjax.export.graph import Node, is_layer, ordered


class Role(Enum):
    LAYER = auto()  # a convolution or a dense layer, with its weights
    BETWEEN = auto()  # what joins layers: activations, pools, sums of branches
    CHOICE = auto()  # argmin or argmax, where the least rounding changes the result by a whole step
    OTHER = auto()


@dataclass(frozen=True)
class Step:
    name: Hashable
    role: Role
    sources: tuple[Hashable, ...]  # the steps that make its inputs, leaving out constants


def roundable(steps: Sequence[Step]) -> set[Hashable]:
    """The layers that no choice depends on, and what lies between them. `steps` are in the order that they run in.

    Preprocessing and the softmax so stay in float32, and so does all that decides a cluster in k-means.
    """
    exact: set[Hashable] = set()
    for step in reversed(steps):
        if step.role is Role.CHOICE or step.name in exact:
            exact.update(step.sources)
    chosen: set[Hashable] = set()
    for step in steps:
        follows = step.role is Role.BETWEEN and bool(step.sources) and chosen.issuperset(step.sources)
        if (step.role is Role.LAYER or follows) and step.name not in exact:
            chosen.add(step.name)
    return chosen


def can_calibrate(output: Node) -> bool:
    """Whether one range can hold all of a layer's activations in 8 bits.

    Not in a network that normalises as it runs, with LayerNorm or its like: there a few activations grow far beyond
    the rest, which then round to nothing. Normalising only the pixels, or only the head's input, does no harm.
    """
    path = ("layer", "root", "layer", "layer")
    reached: dict[Node, int] = {}  # how much of such a path leads to each node
    for node in ordered(output):
        kind = "layer" if is_layer(node) else "root" if node.operation in ("sqrt", "rsqrt") else None
        before = max((reached[source] for source in node.inputs), default=0)
        reached[node] = before + (path[before : before + 1] == (kind,))
    return reached[output] < len(path)
