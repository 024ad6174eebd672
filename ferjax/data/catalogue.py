"""The published data sets: their terms, and the names that their files and folders go by."""

import re
from collections.abc import Iterable
from pathlib import Path

FER2013_SIZE = 35_887

_FER2013_TERMS = "FER2013, by Carrier and Courville; cite Goodfellow et al. 2013. It names no licence."
TERMS = {
    "fer2013": _FER2013_TERMS,
    "ferplus": f"Votes: FER+ (Barsoum et al. 2016), MIT licence. Images: {_FER2013_TERMS}",
    "ckplus": "CK+ (Lucey et al. 2010), given out under its authors' agreement.",
    "jaffe": "JAFFE (Lyons et al. 1998), for non-commercial research.",
    "mmi": "MMI (Pantic et al. 2005), given out under its authors' agreement.",
    "rafdb": "RAF-DB (Li and Deng 2017), for non-commercial research.",
    "affectnet": "AffectNet (Mollahosseini et al. 2017), given out under its authors' agreement.",
}

# In lower case, without suffixes or punctuation; the likelier names first.
_ALIASES = {
    "fer2013": ("fer2013", "icmlfacedata", "challengesinrepresentationlearningfacialexpressionrecognitionchallenge"),
    "ferplus": ("fer2013new", "ferplus", "fer+", "ferplusmaster"),
    "ckplus": ("ck+48", "ck+", "ckplus", "cohnkanadeimages"),
    "jaffe": ("jaffe", "jaffedbase"),
    "mmi": ("mmi", "mmifacedb", "sessions"),
    "rafdb": ("rafdb", "rafdbbasic"),
    "affectnet": ("affectnet",),
}


def alias(path: Path) -> str:
    """`FER-2013.tar.gz` becomes `fer2013`."""
    return re.sub(r"[^a-z0-9+]", "", path.name.lower().partition(".")[0])


def known_sets(paths: Iterable[Path]) -> dict[str, Path]:
    """For each published set that some of `paths` are named after, the best of them: a plain CSV before the rest."""
    ranked = sorted(paths, key=lambda path: (path.suffix.lower() != ".csv", not path.is_dir(), len(path.name)))
    named = [(alias(path), path) for path in ranked]
    found: dict[str, Path] = {}
    for name, aliases in _ALIASES.items():
        if matches := [path for wanted in aliases for spelt, path in named if spelt == wanted]:
            found[name] = matches[0]
    return found
