import numpy as np
import pytest

from ferjax.evaluation.outputs import write_outputs
from ferjax.labels import EXPRESSIONS

# The elements whose text is cut short, or that reach past the side of their section.
CUT = """() => [...document.querySelectorAll("section :is(th, td, img, dd)")].filter((cell) =>
    cell.scrollWidth > cell.clientWidth + 1
    || cell.getBoundingClientRect().right > cell.closest("section").getBoundingClientRect().right
).map((cell) => cell.textContent)"""
# Each text's colour and opacity, and its cell's background.
COLOURS = """() => [...document.querySelectorAll(".matrix td, .matrix small")].map((text) =>
    [getComputedStyle(text).color, getComputedStyle(text).opacity, getComputedStyle(text.closest("td")).backgroundColor]
)"""


@pytest.fixture(scope="module")
def browser(launch_chromium):
    return launch_chromium()


@pytest.fixture
def opened(browser, answers, results_for, tmp_path):
    """A report whose matrix has every shade: class k is right k times in `len(classes) - 1`."""

    def open_at(width, classes, **fields):
        count = len(classes)
        labels = np.repeat(np.arange(count), count - 1)
        said = np.where(np.tile(np.arange(count - 1), count) < labels, labels, (labels + 1) % count)
        test = answers(classes, labels, np.eye(count)[said])
        history = [{"epoch": epoch, "loss": 1, "train_accuracy": 0.5, "learning_rate": 0.1} for epoch in (1, 2)]
        write_outputs(tmp_path, results_for(test, **fields), test, history)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == width
        return page

    return open_at


def over(colour, behind, opacity=1):
    *rgb, alpha = [*map(float, colour.partition("(")[2].rstrip(")").split(",")), 1][:4]
    return np.array(rgb) / 255 * alpha * opacity + behind * (1 - alpha * opacity)


def luminance(rgb):
    """As WCAG 2 defines it."""
    return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_all_of_the_report_can_be_read(opened, width):
    page = opened(width, EXPRESSIONS)
    assert page.evaluate(CUT) == [] and not page.locator(".cue").is_visible()
    assert [chart.bounding_box()["height"] > 230 for chart in page.locator(".curves img").all()] == [True] * 3
    assert page.locator(".tile").first.inner_text().startswith("Test accuracy")
    assert page.get_by_text("28 of 28 mistakes").is_visible()
    for colour, opacity, background in page.evaluate(COLOURS):
        behind = over(background, 1)
        dark, light = sorted([luminance(over(colour, behind, float(opacity))), luminance(behind)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5


@pytest.mark.slow
def test_a_matrix_that_is_too_wide_for_a_phone_says_so(opened):
    page = opened(390, [f"a_class_with_a_very_long_name_of_number_{number}" for number in range(12)], scored="all")
    assert page.locator(".cue").is_visible()
    assert page.locator(".tile").first.inner_text().startswith("Accuracy on all images")
