import re
from dataclasses import replace
from pathlib import Path

import pytest

from monai_ssl.bundle.methods_paragraph import format_methods_paragraph
from monai_ssl.bundle.networks import instantiate_network
from monai_ssl.bundle.rendering import EXAMPLE_LABELS, write_inference_files
from monai_ssl.config.methods import METHODS
from monai_ssl.config.record import RunRecord
from monai_ssl.config.template import create_train_config
from monai_ssl.files import write_json
from monai_ssl.optim.optimizers import create_optimizers
from monai_ssl.planning.fingerprint import Fingerprint
from monai_ssl.planning.recipes import create_plan
from monai_ssl.run_directory import RunFolder

SMALL_NETWORK = {"class": "monai_ssl.networks.UNet", "in_channels": 1, "out_channels": 4, "widths": [2, 4]}
SMALL_NETWORKS = {"network": SMALL_NETWORK, "counterpart": SMALL_NETWORK | {"widths": [2, 2]}}
SMALL_PLAN = create_plan().apply_settings(SMALL_NETWORKS)


@pytest.fixture
def format_paragraph(tmp_path):
    def format_run(method="auto", plan=SMALL_PLAN, options=None, is_exported=False, **fields):
        run = RunFolder(tmp_path)
        record = RunRecord(format_version=2, method=method, plan=plan, steps=900, labeled_cases=6, unlabeled_cases=30)
        write_inference_files(run, replace(record, **fields), "", EXAMPLE_LABELS)
        run.train_config.unlink(missing_ok=True)
        if not is_exported:
            config = create_train_config(method if method in METHODS else "supervised")
            for key, value in (options or {}).items():
                config[key] = config[key] | value if isinstance(value, dict) else value
            write_json(run.train_config, config)
        return format_methods_paragraph(run)

    return format_run


def parse_rates(paragraph):
    digits = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
    matches = re.findall(r"([\d.]+) \N{MULTIPLICATION SIGN} 10(⁻[⁰¹²³⁴⁵⁶⁷⁸⁹]+)", paragraph)
    return sorted(float(f"{mantissa}e{exponent.translate(digits)}") for mantissa, exponent in matches)


def test_every_method_has_its_own_prose_without_identifiers(format_paragraph):
    paragraphs = {format_paragraph(method) for method in METHODS.keys() - {"supervised"}}
    assert len(paragraphs) == len(METHODS) - 1
    for paragraph in paragraphs:
        assert "6 labeled and 30 unlabeled cases" in paragraph
        assert not re.search(r"[_{}\[\]]|None|\bauto\b|recipe|  |\.\.| [,.]", paragraph)


@pytest.mark.parametrize("network", ["light_unet", "light_vit"])
def test_the_learning_rates_are_those_of_the_optimizer(format_paragraph, network):
    plan = create_plan(Fingerprint(is_volume=False), network=network)
    if network == "light_vit":
        plan = plan.apply_settings({"network": {"encoder": "vit_tiny_patch16_224", "taps": [3], "frozen": 1}})
    optimizers = create_optimizers([instantiate_network(plan.network)], plan.optimizer)
    peaks = [group["peak"] for optimizer in optimizers for group in optimizer.param_groups]
    rates = parse_rates(format_paragraph(plan=plan))
    assert [rates[0], rates[-1]] == pytest.approx([min(peaks), max(peaks)], rel=0.01)
    assert all(any(rate == pytest.approx(peak, rel=0.01) for peak in peaks) for rate in rates)


@pytest.mark.parametrize(
    ("recipe", "rate", "expected_phrases"),
    [
        ("planned", 3e-3, ["Muon", "rose linearly", "elastic", "percentiles 0.5 and 99.5"]),
        ("cardiac_paper", 1e-2, ["momentum 0.9", "polynomially", "minimum and maximum", "from the first step"]),
        ("polyp_paper", 1e-5, ["was Adam.", "constant", "loss was cross-entropy."]),
    ],
)
def test_each_recipe_is_described(format_paragraph, recipe, rate, expected_phrases):
    paragraph = format_paragraph(plan=create_plan(recipe=recipe).apply_settings(SMALL_NETWORKS))
    assert parse_rates(paragraph) == [rate]
    assert [phrase for phrase in expected_phrases if phrase not in paragraph] == []
    assert ("augmented by" in paragraph) == (recipe != "polyp_paper")


@pytest.mark.parametrize(
    ("method", "options", "default_phrase", "changed_phrase"),
    [
        ("auto", {"method": {"threshold": 0.8}}, "at least 0.6", "at least 0.8"),
        ("auto", {"screen": False}, "were screened", ""),
        ("mean_teacher", {"method": {"ship": "teacher"}}, "final weights", "used the exponential moving average"),
        ("consistency", {"method": {"noise": False}}, "scaled, noisy and rotated", "scaled and rotated"),
        ("cps", {"method": {"dice": True}}, "with a cross-entropy loss", "with a Dice loss"),
        ("self_training", {"pseudo_labels": {"start": 0.7}}, "after 40%", "after 70%"),
    ],
)
def test_the_options_of_the_run_are_described(format_paragraph, method, options, default_phrase, changed_phrase):
    assert default_phrase in format_paragraph(method)
    paragraph = format_paragraph(method, options=options)
    assert default_phrase not in paragraph
    assert changed_phrase in paragraph
    assert default_phrase not in format_paragraph(method, is_exported=True)


@pytest.mark.parametrize("method", ["auto", "supervised", "cps"])
def test_a_run_without_unlabeled_cases_is_supervised(format_paragraph, method):
    paragraph = format_paragraph(method, unlabeled_cases=0)
    assert "fully supervised" in paragraph
    assert "unlabeled" not in paragraph


def test_a_time_budget_is_stated(format_paragraph):
    assert "elapsed time" in format_paragraph(options={"minutes": 5})
    assert "elapsed time" not in format_paragraph(options={"steps": 900})


def test_a_custom_method_is_named(format_paragraph):
    assert "a custom method (my_package.FixMatch)" in format_paragraph("my_package.FixMatch")


def test_a_format_1_run_is_described():
    paragraph = format_methods_paragraph(RunFolder(Path(__file__).parents[2] / "fixtures" / "format-1" / "run"))
    assert "mean teacher method" in paragraph
    assert parse_rates(paragraph) == [0.01]
