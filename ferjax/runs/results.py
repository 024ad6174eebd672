"""Reading `results.json` back."""

from pathlib import Path
from typing import Any

from ferjax.errors import FerjaxError
from ferjax.files import read_json
from ferjax.manifest import check_format_version

RESULTS_FILE = "results.json"


def read_results(run: Path) -> dict[str, Any]:
    """The results in a folder, or in a file named directly."""
    if not run.exists():
        raise FerjaxError(f"{run}: no such run directory.")
    path = run / RESULTS_FILE if run.is_dir() else run
    if not path.exists():
        raise FerjaxError(f"{run} holds no {RESULTS_FILE}. A run writes it when it ends.")
    results = read_json(path)
    match results:
        case {"format_version": int(version), "test": {"accuracy": float() | int() | None, "n": int()}}:
            check_format_version(version, str(path))
            return results
    raise FerjaxError(f"{path} is not a ferjax result: it needs a format_version and a test accuracy.")
