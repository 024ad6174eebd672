"""Whether a saved file gives the model's own answers."""

from dataclasses import dataclass

import numpy as np

from ferjax.manifest import FaceShape

_TIES_AGREEMENT = 0.99
_LARGEST_ERROR = {"float32": 1e-4, "float16": 0.05}
_INT8_MEAN_ERROR = 0.05  # int8 moves an odd image far, so it is judged on the mean


@dataclass(frozen=True)
class Comparison:
    """An image's error is the largest difference between its probabilities and the model's own."""

    images: int
    largest_error: float
    mean_error: float
    agreement: float  # the share of images that get the same label


def extremes(shape: FaceShape) -> np.ndarray:
    """uint8 [4, *shape.array]: black, white and two ramps, which in colour run from blue to red.

    They find divisions by zero, overflow, and swapped axes or channels.
    """
    levels = np.linspace(0, 255, shape.size)
    colours = np.stack([levels, levels / 2, 255 - levels], axis=-1)
    ramp = np.broadcast_to(colours[:, : shape.channels], shape.pixels)
    images = np.stack([np.zeros_like(ramp), np.full_like(ramp, 255), ramp, ramp.swapaxes(0, 1)])
    return images.astype(np.uint8).reshape(-1, *shape.array)


def compare(found: np.ndarray, expected: np.ndarray) -> Comparison:
    """Both are [n, labels]. Where the model's own top classes are level, any of them is the same label."""
    errors = np.abs(found - expected).max(axis=1)
    agreed = expected[np.arange(len(found)), found.argmax(axis=1)] >= expected.max(axis=1) - 1e-6
    return Comparison(len(found), float(errors.max()), float(errors.mean()), float(agreed.mean()))


def fault(comparison: Comparison, precision: str, has_ties: bool) -> str | None:
    """Why a file with this comparison must not be used, or None if it passes."""
    if not np.isfinite(comparison.largest_error):
        return "some of its probabilities are not numbers"
    if precision == "int8":
        if comparison.mean_error > _INT8_MEAN_ERROR:
            return f"its probabilities are off by {comparison.mean_error:.2g} on average (limit {_INT8_MEAN_ERROR})"
    elif has_ties:
        if comparison.agreement < _TIES_AGREEMENT:
            return f"it gives the same label for {comparison.agreement:.1%} of images (limit {_TIES_AGREEMENT:.0%})"
    elif comparison.largest_error > _LARGEST_ERROR[precision]:
        return f"a probability is off by {comparison.largest_error:.2g} (limit {_LARGEST_ERROR[precision]})"
    return None
