import io
import shutil

import numpy as np
import pytest
from PIL import Image

from monai_ssl.metrics.clinical import structure_sizes
from monai_ssl.reports.review import create_review_case, write_review
from monai_ssl.reports.review_panels import get_class_color

sync_api = pytest.importorskip("playwright.sync_api")

# Each case's estimated Dice, flags and structure size in pixels.
COHORT = {
    "case2": (0.9, [], 1200),
    "case10": (0.4, [], 80),
    "case1": (0.8, ["liver unusually small"], 40),
    "case3": (0.6, ["unlike the training images", "liver unusually large"], 200),
}


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_review(browser, tmp_path):
    page = browser.new_page(offline=True)
    path = tmp_path / "review.html"
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", errors.append)
    page.on("request", lambda request: request.url == path.as_uri() or errors.append(request.url))

    def open_page(cohort, class_name="liver"):
        names = ["background", class_name]
        cases = []
        qualities = {}
        for name, (dice, flags, size) in cohort.items():
            mask = (np.arange(1600).reshape(1, 40, 40) < size).astype(np.uint8)
            cases.append(create_review_case(name, mask, mask, None, None, structure_sizes(mask[0], names, None)))
            qualities[name] = {"estimated_dice": dice, "flags": flags}
        write_review(path, cases, qualities, names)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not errors


def get_case_names(page):
    return page.locator("article h2").all_text_contents()


def count_outline_pixels(page):
    screenshot = Image.open(io.BytesIO(page.locator("article figure").first.screenshot())).convert("RGB")
    return (np.asarray(screenshot) == get_class_color(1)).all(-1).sum()


def test_the_cohort_is_shown_worst_first_and_can_be_sorted_and_filtered(open_review):
    page = open_review(COHORT)
    assert get_case_names(page) == ["case3", "case1", "case10", "case2"]
    text = page.inner_text("body")
    for expected in [
        "shows patients",
        "without ground truth",
        "Estimated Dice 0.60",
        "liver: 1,200 pixels",
        "2 flagged",
    ]:
        assert expected in text
    assert page.locator("article").nth(1).locator(".flags li").all_text_contents() == ["liver unusually small"]

    for label, expected in {
        "Estimated Dice": ["case10", "case3", "case1", "case2"],
        "Size of liver": ["case1", "case10", "case3", "case2"],
        "Case name": ["case1", "case2", "case3", "case10"],
    }.items():
        page.get_by_label("Sort by").select_option(label=label)
        assert get_case_names(page) == expected
    for label, expected in {
        "Flagged": ["case1", "case3"],
        "Not flagged": ["case2", "case10"],
        "Flag: liver unusually large": ["case3"],
        "All cases": ["case1", "case2", "case3", "case10"],
    }.items():
        page.select_option("[name=filter]", label=label)
        assert get_case_names(page) == expected
    page.get_by_label("at most").fill("0.6")
    assert get_case_names(page) == ["case3", "case10"]
    page.get_by_label("Search").fill("UNLIKE")
    assert get_case_names(page) == ["case3"]
    page.get_by_label("Search").fill("absent")
    assert page.get_by_role("status").inner_text().startswith("No case matches")


def test_every_control_works_by_keyboard(open_review):
    page = open_review({f"case{index}": (index / 100, [], 400) for index in range(30)})

    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    press_keys("Tab", "c", "Enter", "Tab", "Tab", "Tab", "ArrowDown", "Tab", "Space")
    assert page.input_value("[name=order]") == "dice"
    assert get_case_names(page) == [f"case{index}" for index in range(29, 4, -1)]
    press_keys("Tab", "Tab", "Enter", "Enter")
    assert get_case_names(page) == [f"case{index}" for index in range(4, -1, -1)]
    assert count_outline_pixels(page) > 0
    press_keys("Tab", "Space")
    assert count_outline_pixels(page) == 0
    press_keys("Tab", "Space")
    assert [image.bounding_box()["width"] for image in page.locator("figure").first.locator("img").all()] == [640, 640]
    press_keys("Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter")
    assert page.get_by_role("status").inner_text().startswith("Cases 1 to 25 of 30")


def test_names_and_flags_stay_text(open_review):
    name = "\"'></template></script><b id=injected>&amp;  é 肝 {{ 1 }}"
    page = open_review({name: (0.5, [name], 40), "other": (0.4, [], 40)}, class_name=name)
    page.select_option("[name=filter]", index=3)
    assert get_case_names(page) == [name]
    assert page.locator(".flags li, #legend span").all_text_contents() == [name, name]
    assert page.locator("article .color-key li").text_content() == f"{name}: 40 pixels"
    assert page.locator("#injected").count() == 0
