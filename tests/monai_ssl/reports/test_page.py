import subprocess
import sys
from html.parser import HTMLParser

import numpy as np

from monai_ssl.metrics import score_case, summarize
from monai_ssl.metrics.clinical import cardiac_errors
from monai_ssl.reports.overlay import Example
from monai_ssl.reports.page import write_report

GROUND_TRUTH = np.tri(8, dtype=int)


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip():
            self.text += f"{data.strip()}\n"

    def find_all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def render_report(tmp_path, name="polyp", case_count=3, annotated=None, extra_scores=None, **overrides):
    cases = {}
    examples = []
    for index in range(case_count):
        prediction = np.tri(8, k=-index, dtype=int)
        case = score_case(prediction, GROUND_TRUTH, ["background", name], None, annotated)
        cases[f"{name}{index}"] = case
        image = GROUND_TRUTH[None]
        examples.append(
            Example(f"{name}{index}", case["mean"]["dice"], image, prediction, GROUND_TRUTH, None, annotated)
        )
    arguments = {
        "title": name,
        "description": name,
        "plan": {name: {"size": [name, 1.5]}},
        "split": name,
        "curves": {f"validation/dice/{name}": [(1, 0.4), (2, 0.9)]},
        "scores": summarize(cases) | (extra_scores or {}),
        "examples": examples,
    }
    write_report(tmp_path / "report.html", **arguments | overrides)
    return ParsedPage((tmp_path / "report.html").read_text(encoding="utf-8"))


def test_the_report_is_complete_and_self_contained(tmp_path):
    page = render_report(tmp_path)
    for expected in ["patient images", "95% CI", "polyp (pixels)", "polyp.size\n[polyp, 1.5]"]:
        assert expected in page.text
    headings = ["Best", "polyp0: Dice 1.000", "Worst", "polyp2: Dice", "polyp1: Dice"]
    assert headings == sorted(headings, key=page.text.index)
    assert [len(page.find_all(tag)) for tag in ("svg", "img", "small", "script")] == [2, 6, 4, 0]
    attributes = [item for _, element_attributes in page.elements for item in element_attributes.items()]
    assert all(value.startswith(("data:image/png", "#")) for key, value in attributes if key.endswith(("src", "href")))
    policies = [
        meta["content"] for meta in page.find_all("meta") if meta.get("http-equiv") == "Content-Security-Policy"
    ]
    assert policies[0].startswith("default-src 'none'")


def test_names_are_escaped(tmp_path):
    name = '"></title></svg><script>$x$ & é 肝 {{ 1 }}'
    page = render_report(tmp_path, name, extra_scores={"excluded": {name: name}})
    reference_page = render_report(tmp_path, "polyp", extra_scores={"excluded": {"polyp": "polyp"}})
    assert not page.find_all("script")
    assert page.text == reference_page.text.replace("polyp", name)


def test_each_point_of_an_agreement_plot_has_its_case_name(tmp_path):
    text = render_report(tmp_path).text
    assert "polyp0\npolyp1\npolyp2\n" in text[text.index("Agreement") :]


def test_cardiac_measures_replace_the_sizes(tmp_path):
    predicted = {
        "a": {"LV_EF_percent": 53.0, "RV_EF_percent": None},
        "b": {"LV_EF_percent": None, "RV_EF_percent": None},
    }
    true = {group: {"LV_EF_percent": 50.0, "RV_EF_percent": 40.0} for group in predicted}
    text = render_report(tmp_path, extra_scores={"cardiac": cardiac_errors(predicted, true)}).text
    assert "LV EF (percent)\n1 of 2\n3.00\n+3.00\nRV EF (percent)\n0 of 2" in text
    assert "(pixels)" not in text
    assert "largest relative error" not in text


def test_partial_ground_truth_is_stated_and_only_annotated_voxels_are_compared(tmp_path):
    annotated = np.zeros((8, 8), bool)
    annotated[-1] = True
    cardiac = cardiac_errors({"a": {"LV_EF_percent": 53.0}}, {"a": {"LV_EF_percent": 50.0}})
    text = render_report(tmp_path, annotated=annotated, extra_scores={"cardiac": cardiac}).text
    for expected in ["ground truth is partial", "n/a\nn/a\nn/a", "not annotated", "polyp (pixels)\n3\n1.00\n-1.00"]:
        assert expected in text
    assert "LV EF" not in text


def test_dice_on_positives_accompanies_each_mean_dice(tmp_path):
    case = score_case(0 * GROUND_TRUTH, GROUND_TRUTH, ["background", "polyp", "cyst"], None)
    text = render_report(tmp_path, case_count=1, scores=summarize({"polyp0": case})).text
    for expected in [
        "Dice on positives 0.0000",
        "Mean\n0.5000\n0.0000",
        "polyp0\n0.5000\n0.0000",
        "(on positives 0.000)",
    ]:
        assert expected in text
    assert "cyst\n1.0000\nn/a" in text


def test_excluded_cases_are_listed(tmp_path):
    text = render_report(tmp_path, extra_scores={"excluded": {"smith": "used in training"}}).text
    assert "Excluded from these scores: 1 case." in text
    assert "smith\nused in training" in text


def test_only_the_largest_errors_of_many_classes_are_plotted(tmp_path):
    ground_truth = np.arange(40).reshape(5, 8)
    names = [f"class{index}" for index in range(40)]
    scores = summarize({"x": score_case(ground_truth % 39, ground_truth, names, None)})
    page = render_report(tmp_path, scores=scores, curves={})
    plot_titles = [element["aria-label"] for element in page.find_all("div") if "aria-label" in element]
    assert (len(plot_titles), plot_titles[0]) == (15, "class39 (pixels)")
    assert "class38 (pixels)" in page.text
    assert "The 15 measures with the largest relative error" in page.text


def test_a_single_case_has_no_intervals(tmp_path):
    text = render_report(tmp_path, case_count=1).text
    assert "Mean Dice 1.0000 over 1 case." in text
    assert "confidence" not in text


def test_sections_without_content_are_omitted(tmp_path):
    text = render_report(tmp_path, scores=None, examples=[], curves={"loss/total": []}).text
    assert "No cases were scored" in text
    assert "Method" in text
    assert "Training" not in text


def test_metrics_and_reports_import_no_heavy_library():
    code = "import sys, monai_ssl.reports.page, monai_ssl.reports.comparison; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "monai", "matplotlib", "scipy.stats"} & set(module_names)
