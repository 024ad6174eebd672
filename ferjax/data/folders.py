"""Folders of images: one for each class, or laid out as one of the laboratory sets is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ferjax.data import laboratory
from ferjax.data.dataset import Dataset, Part, part_named
from ferjax.data.framing import SAMPLE_SIZE
from ferjax.data.layout import read_layout
from ferjax.data.notes import examples, left_out, noting
from ferjax.data.photos import Tag, read_photos
from ferjax.errors import FerjaxError
from ferjax.labels import is_expression

_KAGGLE_NAME = re.compile(r"(Training|PublicTest|PrivateTest)_\d+\.")
# Sets whose folders are not classes, each known by a part of a path.
_LABELLED_ELSEWHERE = {
    "RAF-DB": re.compile(r"/list_patition_label\.txt$|/Image/(aligned|original)/(train|test)_\d+[^/]*$"),
    "AffectNet": re.compile(r"/\d+_exp\.npy$|/(train|val)_set/images/\d+\.jpg$|_Annotated_Images/\d+/"),
}


def read_folder(root: Path, files: list[Path]) -> Dataset:
    from ferjax.inference.images import IMAGE_SUFFIXES

    def named(paths: list[Path]) -> list[Path]:
        return [path.relative_to(root) if path.is_relative_to(root) else path for path in paths]

    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if sessions := laboratory.mmi_sessions(files):
        dataset = laboratory.read_mmi(root, sessions)
        return noting(dataset, *left_out("Images beside MMI's videos", named(images)))
    if tags := laboratory.ckplus_sequences(root, images, files):
        rest = named([image for image in images if image not in tags])
        return noting(_read_images("ckplus", tags), *left_out("Images that end no labelled sequence", rest))
    tags, notes = _class_folders(root, images)
    if len({tag.label for tag in tags.values()}) < 2 or _one_subject_each(tags):
        tags = laboratory.jaffe_names(root, images) or tags
    _check_labelled(root, files, images, tags)
    twins = _linked_twins(tags)
    notes += left_out("Images in no class folder", named([image for image in images if image not in tags]))
    notes += left_out("Second ways, through links, to an image of a class", named(twins))
    others = [file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES]
    notes += left_out("Files that are not named as images", named(others))
    for twin in twins:
        del tags[twin]
    name = "fer2013" if all(_KAGGLE_NAME.match(file.name) for file in tags) else laboratory.set_of(tags)
    return noting(_read_images(name or root.name, tags), *notes)


def _class_folders(root: Path, images: list[Path]) -> tuple[dict[Path, Tag], list[str]]:
    """An image outside any class folder gets no tag."""
    places, notes = read_layout(root, images)
    has_validation = any(place.part == Part.VALIDATION for place in places.values())
    tags = {}
    for image in images:
        if place := places.get(image.parent):
            part, subject = _part(place.part, image.name, has_validation), laboratory.subject_of(image) or place.person
            tags[image] = Tag(f"{image.parent.name}/{image.name}", place.names[0], part, subject)
    return tags, notes


def _check_labelled(root: Path, files: list[Path], images: list[Path], tags: dict[Path, Tag]) -> None:
    """A set's own label files may stay behind once its images have been sorted into class folders."""
    advice = "Sort the images into a folder for each class, such as train/happy/ and test/happy/."
    for name, sign in _LABELLED_ELSEWHERE.items():
        if any(sign.search(file.as_posix()) for file in tags or files):
            raise FerjaxError(f"{root}: is laid out as {name} is, with label files that ferjax does not read. {advice}")
    if not images:
        raise FerjaxError(f"{root}: holds no images. If a file in it is the data, name that.")
    if all(tag.label.upper() == tag.subject for tag in tags.values()):  # people, or no tags at all
        found = examples(sorted({image.parent.name for image in images}))
        raise FerjaxError(f"{root}: the folders that hold its images ({found}) are not classes. {advice}")


def _one_subject_each(tags: dict[Path, Tag]) -> bool:
    """Whether the folders that were taken for classes only sort the images by person."""
    subjects = {tag.label: tag.subject for tag in tags.values()}
    return len(set(subjects.values())) == len(subjects) and all(t.subject == subjects[t.label] for t in tags.values())


def _linked_twins(tags: dict[Path, Tag]) -> list[Path]:
    """Where links put one file into two classes, such as `happy` and `favourites`: the paths in the wrong one."""
    links = [file for file in tags if file.is_symlink()]
    ways = defaultdict(list)
    for file in tags if links else ():
        ways[file.resolve()].append(file)
    twins: list[Path] = []
    for files in ways.values():
        if len(labels := {tags[file].label for file in files}) > 1:
            if sum(map(is_expression, labels)) != 1:
                raise FerjaxError(
                    f"{files[0]}: links put this one file into the classes {examples(sorted(labels))}. Keep it in one."
                )
            twins += (file for file in files if not is_expression(tags[file].label))
    return twins


def _part(by_folder: Part | None, file_name: str, has_validation: bool) -> Part:
    """Kaggle's `test/` mixes FER2013's two test sets, which the names tell apart. Otherwise the folder decides."""
    match = _KAGGLE_NAME.match(file_name)
    by_name = part_named(match[1]) if match else None
    if (by_folder, by_name, has_validation) == (Part.TEST, Part.VALIDATION, False):
        return Part.VALIDATION
    return next(part for part in (by_folder, by_name, Part.UNASSIGNED) if part is not None)


def _read_images(name: str, tags: dict[Path, Tag]) -> Dataset:
    from ferjax.inference.images import count_pages

    files = list(tags)
    spread = np.random.default_rng(0).permutation(len(files))[:SAMPLE_SIZE]
    sample = (rgb for _, rgb in _decode({files[row]: tags[files[row]] for row in spread}))
    dataset = read_photos(name, _decode(tags), sample)
    paged = [tag.origin for file, tag in tags.items() if count_pages(file) != 1]
    return noting(dataset, *left_out("The later pages or frames of some files", paged))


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
        others = examples([origin for origin, _ in faults[1:]], 9)
        raise FerjaxError(faults[0][1] + (f"\n{len(faults) - 1:,} more cannot be read: {others}" if others else ""))
