"""Folders of images: one for each class, or laid out as one of the laboratory sets is."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ferjax.data import laboratory, limits
from ferjax.data.dataset import Dataset, Part, part_named
from ferjax.data.photos import SAMPLE_SIZE, Tag, read_photos
from ferjax.errors import FerjaxError
from ferjax.labels import EXPRESSIONS, canonical

_KAGGLE_NAME = re.compile(r"(Training|PublicTest|PrivateTest)_\d+\.")


def is_stray(name: str) -> bool:
    """What operating systems and notebooks leave behind: `.DS_Store`, `._x.jpg`, `.ipynb_checkpoints`, ..."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def list_files(root: Path) -> list[Path]:
    """Every file under `root`, in the same order on any machine. Links are followed, to each folder once."""

    def fail(error: OSError) -> None:
        raise error

    files: list[Path] = []
    seen = set()
    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_stray(name))
        limits.check_count(root, len(files) + len(names), "files")
        parent = Path(folder)
        files += (parent / name for name in sorted(names) if not is_stray(name))
    return files


def read_folder(root: Path, files: list[Path]) -> Dataset:
    from ferjax.inference.images import IMAGE_SUFFIXES

    if sessions := laboratory.mmi_sessions(files):
        return laboratory.read_mmi(root, sessions)
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if tags := laboratory.ckplus_sequences(root, images, files):
        return _read_images("ckplus", tags)
    tags = _class_folders(root, images)
    if len({tag.label for tag in tags.values()}) < 2 or all(tag.label == tag.subject for tag in tags.values()):
        tags = laboratory.jaffe_names(images) or tags
    if not tags:
        raise FerjaxError(
            f"{root}: holds no images in a folder for each class. If a file in it is the data, name that."
        )
    name = "fer2013" if all(_KAGGLE_NAME.match(file.name) for file in tags) else laboratory.set_of(tags)
    dataset = _read_images(name or root.name, tags)
    if loose := len(images) - len(tags):
        return replace(dataset, notes=(*dataset.notes, f"{loose:,} images have no class and are left out."))
    return dataset


def _class_folders(root: Path, images: list[Path]) -> dict[Path, Tag]:
    """`[wrapper/][part/]class/.../image`, or `class/part/image`. An image outside any class folder gets no tag."""
    places = {folder: folder.relative_to(root).parts for folder in {image.parent for image in images}}
    while True:  # step into a lone wrapper, such as the top folder of an archive
        tops = {place[0] for place in places.values() if place}
        deeper = {folder: place[1:] for folder, place in places.items()}
        if (
            len(tops) != 1
            or part_named(*tops) is not None
            or canonical(*tops) in EXPRESSIONS
            or not any(deeper.values())
        ):
            break
        places = deeper

    parts = {
        folder: next((p for p in map(part_named, place[:2]) if p is not None), None) for folder, place in places.items()
    }
    spellings: dict[str, str] = {}
    labels = {}
    for folder, place in sorted(places.items()):
        names = [canonical(unicodedata.normalize("NFC", name)) for name in place if part_named(name) is None]
        if names and names[0] not in EXPRESSIONS and set(names).intersection(EXPRESSIONS):
            raise FerjaxError(
                f"{folder}: is the class {names[0]!r}, or the expression inside it? "
                "Give --data the folder that directly holds the class folders."
            )
        if names:
            labels[folder] = spellings.setdefault(names[0].casefold(), names[0])

    has_validation = Part.VALIDATION in parts.values()
    tags = {}
    for image in images:
        if (folder := image.parent) in labels:
            part = _part(parts[folder], image.name, has_validation)
            tags[image] = Tag(f"{folder.name}/{image.name}", labels[folder], part, laboratory.subject_of(image))
    return tags


def _part(by_folder: Part | None, file_name: str, has_validation: bool) -> Part:
    """Kaggle's `test/` mixes FER2013's two test sets, which the names tell apart. Otherwise the folder decides."""
    match = _KAGGLE_NAME.match(file_name)
    by_name = part_named(match[1]) if match else None
    if (by_folder, by_name, has_validation) == (Part.TEST, Part.VALIDATION, False):
        return Part.VALIDATION
    return next(part for part in (by_folder, by_name, Part.UNASSIGNED) if part is not None)


def _read_images(name: str, tags: dict[Path, Tag]) -> Dataset:
    files = list(tags)
    spread = np.random.default_rng(0).permutation(len(files))[:SAMPLE_SIZE]
    sample = (rgb for _, rgb in _decode({files[row]: tags[files[row]] for row in spread}))
    return read_photos(name, _decode(tags), sample)


def _decode(tags: dict[Path, Tag]) -> Iterator[tuple[Tag, np.ndarray]]:
    """Files that cannot be read are reported together at the end, so that one attempt finds them all."""
    from ferjax.inference.images import read_image

    faults = []
    for file, tag in tags.items():
        try:
            yield tag, read_image(file)
        except FerjaxError as error:
            faults.append((tag.origin, str(error)))
    if faults:
        others = ", ".join(origin for origin, _ in faults[1:10]) + (", ..." if len(faults) > 10 else "")
        raise FerjaxError(faults[0][1] + (f"\n{len(faults) - 1:,} more cannot be read: {others}" if others else ""))
