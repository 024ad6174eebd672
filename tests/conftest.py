import logging
import os
import shutil
from pathlib import Path

import hypothesis
import pytest

os.environ["JAX_NUM_CPU_DEVICES"] = "1"  # the same rounding on every machine; tests of several devices ask for them

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's own cache, or reaches a model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FERJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


def _path_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs ${variable}")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    """The folder with fer2013.csv, fer2013new.csv, CK+48/, jaffe/, photos/ and videos/."""
    return _path_from("FERJAX_DATA")


@pytest.fixture(scope="session")
def yunet():
    return _path_from("FERJAX_DETECTOR")


@pytest.fixture(scope="module")
def launch_chromium():
    """A function of further switches. The browser reaches nothing but this machine."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    offline = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
    with playwright.sync_playwright() as driver:
        yield lambda *switches: driver.chromium.launch(executable_path=program, args=[offline, *switches])


@pytest.fixture(autouse=True)
def fresh_logger():
    """`cli.main` points the log at standard error as it then is, which pytest closes after that test."""
    logger = logging.getLogger("ferjax")
    logger.handlers, logger.propagate = [], True
