"""What a tree's folders stand for: classes, splits or people. A tree that could be read in two ways is refused."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ferjax.data.dataset import Part, part_named
from ferjax.data.notes import examples, legible
from ferjax.data.part_names import parts_among
from ferjax.errors import FerjaxError
from ferjax.labels import canonical, is_expression

_PERSON = re.compile(r"(person|subject|participant|actor)[ _\d-].*|(p|s|sub|subj|user|id)[ _-]?\d+", re.IGNORECASE)
# Names that say how images are stored, and nothing of what they show.
_STORAGE = re.compile(
    r"(jpeg)?(images?|imgs?|photos?|pictures?|pics|faces|frames|files|data|aligned|cropped|originals?|raw|jpe?g|png)"
    r"|(batch|clip|day|fold|folder|part|seq|sequence|session|take|vid|video)[ _-]?\d+",
    re.IGNORECASE,
)
_MOST_SPLITS = 3


class Place(NamedTuple):
    """What the folders above an image say of it."""

    names: tuple[str, ...]  # those that are neither a split nor a person; in the end, the class alone
    part: Part | None = None
    person: str | None = None


Places = dict[Path, Place]


def read_layout(root: Path, images: Collection[Path]) -> tuple[Places, list[str]]:
    """A place for each folder whose images have a class, and notes on how folders were understood."""
    places = {
        folder: Place(tuple(unicodedata.normalize("NFC", legible(name)) for name in folder.relative_to(root).parts))
        for folder in sorted({image.parent for image in images})
    }
    places, notes = _with_parts(root, _unwrapped(places))
    places = _with_people(root, _unwrapped(_inside_the_splits(places)))
    places = {folder: place for folder, place in places.items() if place.names}
    if all(_STORAGE.fullmatch(name) for place in places.values() for name in place.names):
        return {}, []
    _check_folder_names(root, places)
    _check_file_names(root, places, images)
    if people := sorted({place.person for place in places.values() if place.person}):
        notes.append(f"Each of {len(people):,} folder names is taken to be one person: {examples(people)}")
    spellings: dict[str, str] = {}
    return {
        folder: place._replace(names=(spellings.setdefault(_key(place.names[0]), canonical(place.names[0])),))
        for folder, place in places.items()
    }, notes


def _key(name: str) -> str:
    return canonical(name).strip().casefold()


def _inner(place: Place) -> list[str]:
    """The names below the outermost one that could be the class instead of it."""
    return [name for name in place.names[1:] if not _STORAGE.fullmatch(name) and _key(name) != _key(place.names[0])]


def _unwrapped(places: Places) -> Places:
    """Steps into a lone folder around everything, such as the top folder of an archive."""
    while len(tops := {place.names[0] for place in places.values() if place.names}) == 1:
        deeper = any(place.names[1:] for place in places.values())
        if part_named(*tops) is not None or is_expression(*tops) or not deeper:
            break
        places = {folder: place._replace(names=place.names[1:]) for folder, place in places.items()}
    return places


def _with_parts(root: Path, places: Places) -> tuple[Places, list[str]]:
    """`train/happy`, or `happy/train`."""
    children = defaultdict(set)
    for place in places.values():
        for depth, name in enumerate(place.names):
            children[place.names[:depth]].add(name)
    parts = {above: parts_among(names, root) for above, names in children.items()}
    found = {}
    for folder, place in places.items():
        roles = [(name, parts[place.names[:depth]].get(name)) for depth, name in enumerate(place.names)]
        names = tuple(name for name, part in roles if part is None)
        found[folder] = Place(names, next((part for _, part in roles if part is not None), None))
    named = sorted({(name, part.name.lower()) for siblings in parts.values() for name, part in siblings.items()})
    return found, [f"The folder {name} is the {part} split." for name, part in named if name[:3].lower() != part[:3]]


def _inside_the_splits(places: Places) -> Places:
    """A folder beside `train` and `test`, such as `plots`, is no class unless they have that class too."""
    inside = [place for place in places.values() if place.part is not None and place.names]
    if not any(place.part == Part.TRAIN for place in inside):
        return places
    known = {_key(name) for place in inside for name in place.names}
    kept = {}
    for folder, place in places.items():
        classes = [name for name in place.names if _key(name) in known or is_expression(name)]
        if place.part is not None or (classes and classes[0] == place.names[0]):
            kept[folder] = place
        elif classes:
            raise FerjaxError(f"{folder}: which split is {place.names[0]!r}? Name it train, val or test, or move it.")
    return kept


def _with_people(root: Path, places: Places) -> Places:
    """`p1/smiling` or `smiling/p1`; and `ann/happy`, where there are too many like `ann` for them to be splits."""
    nested = [place for place in places.values() if _inner(place)]
    people = {name for place in nested for name in place.names if _PERSON.fullmatch(name)}
    outers = {place.names[0] for place in nested}
    repeated, expressions = _repeats_inside(nested), all(is_expression(_inner(place)[0]) for place in nested)
    if not (repeated or expressions) and any(not name.lower().startswith("person") for name in people & outers):
        raise _two_readings(root, nested)  # `p1/ann` and `p2/bob`: classes can be numbered like that too
    if repeated and expressions and len(outers) > _MOST_SPLITS:
        people |= {name for name in outers if not is_expression(name) and not _STORAGE.fullmatch(name)}
    if not people:
        return places
    persons = {
        folder: next((name for name in place.names if name in people or _PERSON.fullmatch(name)), None)
        for folder, place in places.items()
    }
    several = len({name.casefold() for name in persons.values() if name}) > 1
    return {
        folder: Place(
            tuple(name for name in places[folder].names if name != person),
            places[folder].part,
            person.casefold() if person and several else None,
        )
        for folder, person in persons.items()
    }


def _repeats_inside(places: Collection[Place]) -> bool:
    """Whether the outer folders hold much the same two or more names, as splits and people hold the classes."""
    pairs = {(_key(place.names[0]), _key(name)) for place in places for name in _inner(place)[:1]}
    counts = Counter(name for _, name in pairs)
    return len(counts) > 1 and 2 * sum(count for count in counts.values() if count > 1) >= len(pairs)


def _check_folder_names(root: Path, places: Places) -> None:
    """The outer folders are the classes, unless those inside them could as well be."""
    outers = {_key(place.names[0]) for place in places.values()}
    nested = [place for place in places.values() if _inner(place)]
    rivals = [place for place in nested if any(is_expression(name) or _key(name) in outers for name in _inner(place))]
    if rivals:
        raise _two_readings(root, rivals)
    if _repeats_inside(nested) and not any(map(is_expression, outers)):
        raise _two_readings(root, nested)


def _two_readings(root: Path, places: list[Place]) -> FerjaxError:
    outer = sorted({place.names[0] for place in places})
    inner = sorted({name for place in places for name in _inner(place)})
    return FerjaxError(
        f"{root}: are the classes the outer folders ({examples(outer)}) or the inner ones ({examples(inner)})?\n"
        "Name splits train, val and test, and people person_NAME. Or put the images directly into class folders, "
        "and give --data the folder that holds those."
    )


def _check_file_names(root: Path, places: Places, images: Collection[Path]) -> None:
    """`ann/happy.jpg`, `ann/sad.jpg`, `bob/happy.jpg` and `bob/sad.jpg` are not of the classes `ann` and `bob`."""
    if any(is_expression(place.names[0]) for place in places.values()):
        return
    named = [
        Place((places[image.parent].names[0], words[0]))
        for image in images
        if image.parent in places and (words := list(filter(is_expression, re.findall(r"[^\W\d_]+", image.stem))))
    ]
    if 2 * len(named) > len(images) and _repeats_inside(named):
        folders, words = (sorted({place.names[level] for place in named}) for level in (0, 1))
        raise FerjaxError(
            f"{root}: are the classes the folders ({examples(folders)}) or words in the files' names "
            f"({examples(words)})?\nMove each image into a folder for its word, as in person_NAME/{words[0]}/. "
            "If the folders are the classes, take those words out of the names."
        )
