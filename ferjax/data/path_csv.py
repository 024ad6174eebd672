"""A CSV file that lists images: a column of paths, one of labels, and optionally a split and a subject."""

from pathlib import Path

from ferjax.data.catalogue import alias
from ferjax.data.dataset import Part, part_named
from ferjax.data.photos import Tag
from ferjax.data.tables import Row, has_column, read_rows, whole_number
from ferjax.labels import canonical

_PATHS = "path pth file filename file_name filepath file_path image img image_path img_path image_name"
_COLUMNS = {
    **dict.fromkeys(_PATHS.split(), "path"),
    **dict.fromkeys(("emotion", "label", "class", "expression"), "label"),
    **dict.fromkeys(("usage", "split"), "split"),
    **dict.fromkeys(("subject", "person"), "subject"),
}


def lists_images(table: Path) -> bool:
    return has_column(table, _COLUMNS, "path") and not has_column(table, {"pixels": "pixels"}, "pixels")


def listed_images(tables: list[Path], *, named_as_parts: bool = False) -> list[tuple[Path, Tag]]:
    """Each row's file and tag. A relative path starts from its table's folder."""
    spellings: dict[str, str] = {}
    listed = []
    for table in tables:
        for row in read_rows(table, _COLUMNS, required="path"):
            label, split = _label(row), row.cells.get("split", alias(table) if named_as_parts else None)
            if (part := Part.UNASSIGNED if split is None else part_named(split)) is None:
                raise row.fault(f"the split {split!r:.20} is none of train, val and test.")
            file = table.parent / row.cells["path"].replace("\\", "/")
            if not file.is_file():
                raise row.fault(f"there is no file {row.cells['path']!r:.200}. Paths start from this table's folder.")
            label = spellings.setdefault(label.casefold(), label)
            listed.append((file, Tag(row.cells["path"], label, part, row.cells.get("subject"))))
    return listed


def _label(row: Row) -> str:
    if not (text := row.cells.get("label")):
        raise row.fault("has no label. Each image needs one, in a column named label, emotion, class or expression.")
    return canonical(text) if (number := whole_number(text)) is None else str(number)
