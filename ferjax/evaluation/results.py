"""Reading `results.json` and a run's other records back."""

import json
from pathlib import Path
from typing import Any

from ferjax.errors import FerjaxError
from ferjax.manifest import check_format_version

RESULTS_FILE = "results.json"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise FerjaxError(f"{path} is not valid JSON: {error}.") from None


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
