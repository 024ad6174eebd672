"""Which of the things in a folder is the data set."""

from pathlib import Path

from ferjax.data import archives, catalogue, laboratory, path_csv, web_sets
from ferjax.data.dataset import part_named
from ferjax.data.listing import is_stray
from ferjax.data.notes import examples
from ferjax.errors import FerjaxError
from ferjax.labels import is_expression

_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


def entries_of(folder: Path) -> list[Path]:
    """What could be a data set, directly in `folder`."""
    return [
        path
        for path in sorted(folder.iterdir())
        if not is_stray(path.name) and (is_table(path) or archives.is_archive(path) or path.is_dir())
    ]


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(_TABLE_SUFFIXES) and path.is_file()


def choose(folder: Path, entries: list[Path], name: str | None) -> Path | None:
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


def passed_over(entries: list[Path], chosen: Path, name: str | None) -> list[str]:
    """The other data in a folder, but for published sets where the one that was asked for is there."""
    known = catalogue.known_sets(entries)
    sets = [] if name in known else [path for other, path in known.items() if other != "ferplus"]
    others = [path for path in entries if path.is_dir() and not catalogue.known_sets([path])]
    return [path.name for path in (*sets, *others) if path != chosen]


def _wraps_a_set(folder: Path) -> bool:
    """Whether a lone subfolder holds a table or a published set. Class folders are unwrapped by their reader."""
    entries = entries_of(folder)
    if catalogue.known_sets(entries) or part_tables(entries):
        return True
    return len(entries) == 1 and choose(folder, entries, None) is not None


def _image_folders(entries: list[Path]) -> list[Path]:
    """The folders that are named as a split or as an expression."""
    named = (path for path in entries if part_named(path.name) is not None or is_expression(path.name))
    return [path for path in named if path.is_dir()]


def part_tables(entries: list[Path]) -> list[Path]:
    """`train.csv`, `val.csv`, `test.csv`, unless they only stand beside class folders."""
    tables = [path for path in entries if is_table(path) and part_named(catalogue.alias(path)) is not None]
    if folders := _image_folders(entries):
        flat = not any(is_expression(path.name) or any(map(Path.is_dir, entries_of(path))) for path in folders)
        return tables if flat and all(map(path_csv.lists_images, tables)) else []
    return [table for table in tables if not web_sets.is_affectnet_table(table)]
