"""Class names, and the spellings that mean the same expression."""

from collections.abc import Iterable

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral", "contempt")

_SYNONYMS = {name: name for name in EXPRESSIONS} | {
    "anger": "angry",
    "disgusted": "disgust",
    "afraid": "fear",
    "fearful": "fear",
    "scared": "fear",
    "happiness": "happy",
    "joy": "happy",
    "sadness": "sad",
    "surprised": "surprise",
    "neutrality": "neutral",
    "contemptuous": "contempt",
}


def canonical(name: str) -> str:
    """`Happiness` becomes `happy`. A name that is no known expression stays as it is."""
    return _SYNONYMS.get(name.strip().lower(), name)


def is_expression(name: str) -> bool:
    return canonical(name) in EXPRESSIONS


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct canonical names: expressions in FER2013's order, then any others alphabetically."""
    distinct = {canonical(name) for name in names}
    return (*(name for name in EXPRESSIONS if name in distinct), *sorted(distinct.difference(EXPRESSIONS)))
