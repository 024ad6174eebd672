"""From a data set's name and `--data` to the files, and from what those hold to their reader."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ferjax.data import archives, catalogue, downloads, drawn, fer_csv, ferplus, folders, laboratory, limits
from ferjax.data.cache import cached
from ferjax.data.dataset import Dataset, part_named
from ferjax.data.listing import is_stray, list_files
from ferjax.data.notes import examples, left_out, noting
from ferjax.errors import FerjaxError, unknown_name
from ferjax.files import cache_directory
from ferjax.labels import is_expression

_logger = logging.getLogger(__name__)

NAMES = (*catalogue.TERMS, "demo")
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


def load(name: str | None, source: str | os.PathLike | None = None) -> Dataset:
    """The data set in `source`, or with no source the one called `name`.

    `source` is a file, a folder, `tfds:NAME`, or one of `NAMES` if there is no such path. What it holds decides
    the reader. `name` then only picks among several sets in one folder, and "ferplus" adds the votes to FER2013.
    """
    if name is not None and name not in NAMES:
        raise unknown_name("data set", name, NAMES)
    if isinstance(source, str) and source.startswith("tfds:"):
        from ferjax.data.tfds_source import read_tfds

        return read_tfds(source.removeprefix("tfds:"))
    # A folder that happens to be called `demo` does not hide the drawn faces; `./demo` means the folder.
    if source == "demo" or (source in NAMES and not Path(source).exists()):
        name, source = str(source), None
    if source is not None:
        path = Path(source).expanduser()
        if source == "" or not path.exists():
            raise FerjaxError(f"{source}: no such file or folder. --data also takes tfds:NAME, {', '.join(NAMES)}.")
    elif name is None:
        raise FerjaxError(f"Say which data to use with --data: a file, a folder, tfds:NAME, {', '.join(NAMES)}.")
    elif name == "demo":
        return drawn.demo()
    else:
        path = _find(name)
    dataset = _read(Path(os.path.abspath(path)), name)  # noqa: PTH100 - a link keeps its name and its neighbours
    if name == "ferplus" and dataset.name == "fer2013":
        dataset = _with_published_votes(dataset)
    if dataset.name == "fer2013" and len(dataset) != catalogue.FER2013_SIZE:
        dataset = noting(dataset, f"This FER2013 has {len(dataset):,} images, not {catalogue.FER2013_SIZE:,}.")
    return replace(dataset, terms=catalogue.TERMS.get(dataset.name, ""))


def _entries(folder: Path) -> list[Path]:
    """What could be a data set, directly in `folder`."""
    return [
        path
        for path in sorted(folder.iterdir())
        if not is_stray(path.name) and (_is_table(path) or archives.is_archive(path) or path.is_dir())
    ]


def _is_table(path: Path) -> bool:
    return path.name.lower().endswith(_TABLE_SUFFIXES) and path.is_file()


def find_local(name: str) -> Path | None:
    """A published set under `$FERJAX_DATA` or in the cache."""
    if variable := os.environ.get("FERJAX_DATA"):
        root = Path(variable).expanduser()
        if not root.is_dir():
            raise FerjaxError(f"$FERJAX_DATA is {variable}, which is not a folder.")
        if path := (catalogue.known_sets([root]) | catalogue.known_sets(_entries(root))).get(name):
            return path
    try:
        return catalogue.known_sets(_entries(cache_directory("downloads"))).get(name)
    except OSError:  # a cache that cannot be made holds nothing
        return None


def _find(name: str, beside: Path | None = None) -> Path:
    """A published set: beside a file, elsewhere on this machine, or else downloaded."""
    if path := (beside and catalogue.known_sets(_entries(beside.parent)).get(name)) or find_local(name):
        return path
    if download := {"fer2013": downloads.fer2013, "ferplus": downloads.ferplus}.get(name):
        return download()
    raise FerjaxError(
        f"{name} was not found, and cannot be downloaded: {catalogue.TERMS[name]}\n"
        f"Name your copy with --data, or put it in $FERJAX_DATA/{name}."
    )


def _votes_in(folder: Path) -> Path | None:
    return catalogue.known_sets(filter(_is_table, _entries(folder))).get("ferplus")


def _with_published_votes(faces: Dataset) -> Dataset:
    if len(faces) == catalogue.FER2013_SIZE and np.all(np.diff(faces.parts) >= 0):
        path = _find("ferplus")  # the file, or a folder such as a clone of Microsoft's repository
        votes = path if _is_table(path) else _votes_in(path) if path.is_dir() else None
        return ferplus.with_votes(faces, votes or downloads.ferplus())
    note = "FER+'s votes fit only the whole of fer2013.csv in its published order, so this data's own labels are used."
    _logger.warning(note)
    return noting(faces, note)


def _read(path: Path, name: str | None, nesting: int = 0) -> Dataset:
    """`nesting` counts the archives that `path` came out of."""

    def parse(files: list[Path], read: Callable[[], Dataset], key: str = "") -> Dataset:
        return read() if nesting else cached(f"{path}{key}", files, read)  # an archive is cached as a whole

    if path.is_dir():
        entries = _entries(path)
        if chosen := _choose(path, entries, name):
            rest = _passed_over(entries, chosen, name)
            return noting(_read(chosen, name, nesting), *left_out(f"Data sets and folders beside {chosen.name}", rest))
        if tables := _part_tables(entries):
            rest = [entry.name for entry in entries if entry not in tables]
            dataset = parse(tables, lambda: fer_csv.read_parts(path.name, tables))
            return noting(dataset, *left_out("Tables, archives and folders that name no split", rest))
        files, notes = list_files(path)
        if catalogue.alias(path) == "cohnkanadeimages" and (path.parent / "Emotion").is_dir():
            files += list_files(path.parent / "Emotion").files
        return noting(parse(files, lambda: folders.read_folder(path, files)), *notes)
    if not path.is_file():
        raise FerjaxError(f"{path}: is a pipe or a device. Save the data as a file.")
    if archives.is_archive(path):
        dataset = parse([path], lambda: _read_archive(path, name, nesting + 1), key=f" for {name}")
    elif ferplus.holds_votes(path):
        faces = _find("fer2013", beside=path)
        return ferplus.with_votes(_read(faces, "fer2013", nesting if faces.parent == path.parent else 0), path)
    else:
        dataset = parse([path], lambda: _named(fer_csv.read_csv(path), path))
    if name == "ferplus" and dataset.name == "fer2013" and (votes := _votes_in(path.parent)):
        return ferplus.with_votes(dataset, votes)
    return dataset


def _read_archive(path: Path, name: str | None, nesting: int) -> Dataset:
    if nesting > limits.MAX_NESTING:
        raise FerjaxError(f"{path}: lies inside too many archives. Unpack the outer ones.")
    with archives.unpacked(path) as folder:
        return _read(folder, name, nesting)


def _named(dataset: Dataset, path: Path) -> Dataset:
    """FER2013 is known by its file's name, or under any name by the sizes of its three parts."""
    published = [np.count_nonzero(dataset.parts == part) for part in range(3)] == [28_709, 3_589, 3_589]
    return replace(dataset, name="fer2013") if published or "fer2013" in catalogue.known_sets([path]) else dataset


def _choose(folder: Path, entries: list[Path], name: str | None) -> Path | None:
    """The entry that is the data set, or None if the folder as a whole is."""
    known = catalogue.known_sets(entries)
    _check_unrivalled(folder, entries, known)
    if name in known:
        return known[name]
    if "fer2013" in known and name in (None, "demo", "ferplus"):
        return known["fer2013"]
    if len(known) > 1 or _image_folders(entries):
        known.pop("ferplus", None)  # only votes
    if len(known) > 1:
        found = ", ".join(path.name for path in known.values())
        raise FerjaxError(f"{folder}: holds several data sets ({found}). Name one of them with --data.")
    if known:
        return next(iter(known.values()))
    if len(entries) != 1:
        return None
    (lone,) = entries
    if lone.is_dir():
        return lone if not lone.is_symlink() and _wraps_a_set(lone) else None
    return None if laboratory.jaffe_names(folder, list(folder.iterdir())) else lone  # JAFFE has ratings beside it


def _check_unrivalled(folder: Path, entries: list[Path], known: dict[str, Path]) -> None:
    """Class folders beside a published set are other data, unless `folder` itself is named after that set."""
    classes = [path.name for path in _image_folders(entries) if is_expression(path.name)]
    own = {"ferplus", *catalogue.known_sets([folder])}  # FER+ is only votes
    if classes and (rivals := [path.name for name, path in known.items() if name not in own]):
        raise FerjaxError(
            f"{folder}: is the data {rivals[0]}, or the class folders beside it ({examples(classes)})? "
            f"Name {rivals[0]} with --data, or move it out of this folder."
        )


def _passed_over(entries: list[Path], chosen: Path, name: str | None) -> list[str]:
    """The other data in a folder, but for published sets where the one that was asked for is there."""
    known = catalogue.known_sets(entries)
    sets = [] if name in known else [path for other, path in known.items() if other != "ferplus"]
    others = [path for path in entries if path.is_dir() and not catalogue.known_sets([path])]
    return [path.name for path in (*sets, *others) if path != chosen]


def _wraps_a_set(folder: Path) -> bool:
    """Whether a lone subfolder holds a table or a published set. Class folders are unwrapped by their reader."""
    entries = _entries(folder)
    if catalogue.known_sets(entries) or _part_tables(entries):
        return True
    return len(entries) == 1 and _choose(folder, entries, None) is not None


def _image_folders(entries: list[Path]) -> list[Path]:
    """The folders that are named as a split or as an expression."""
    named = (path for path in entries if part_named(path.name) is not None or is_expression(path.name))
    return [path for path in named if path.is_dir()]


def _part_tables(entries: list[Path]) -> list[Path]:
    """`train.csv`, `val.csv`, `test.csv`, unless folders of images stand beside them."""
    if _image_folders(entries):
        return []
    return [path for path in entries if _is_table(path) and part_named(catalogue.alias(path)) is not None]
