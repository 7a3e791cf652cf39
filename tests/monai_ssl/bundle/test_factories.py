import pytest
import torch
from monai.bundle import ConfigWorkflow

import monai_ssl
from monai_ssl import InputError
from monai_ssl.handlers import EmaTeacher, PseudoLabelUpdate
from tests.monai_ssl.helpers import BUNDLES, create_workflow


@pytest.mark.parametrize("method, network", [("cps", "unet"), ("cess_vit", "segmenter")])
def test_peers_have_different_initial_weights(method, network):
    pair = create_workflow(method, network=network).trainer.method
    matrices = [[p for p in net.parameters() if p.ndim > 1][-1] for net in pair.students]
    assert not torch.equal(*matrices)


def test_evaluate_overlay(cardiac_run, cardiac_dataset, capsys):
    files = [str(cardiac_run / "configs" / name) for name in ("train.json", "evaluate.json")]
    workflow = ConfigWorkflow(files, logging_file=False, dataset_dir=str(cardiac_dataset.directory), split="test")
    workflow.initialize()
    workflow.run()
    printed = float(capsys.readouterr().out.split("Mean Dice ")[1].split()[0])
    assert printed == pytest.approx(monai_ssl.evaluate(cardiac_run)["mean"]["dice"], abs=0.005)


def test_a_boolean_given_as_text_is_converted():
    assert create_workflow("consistency", **{"method::noise": "false"}).trainer.method.noise is None


@pytest.mark.parametrize(
    "overrides, message",
    [
        ({"steps": 1.5}, "'steps' cannot be 1.5"),
        ({"minutes": "5m"}, "'minutes' cannot be '5m'"),
        ({"steps": 5, "minutes": 5}, "Give one budget"),
        ({"method::ship": "both"}, "'method.ship' cannot be 'both'"),
        ({"method::_target_": "torch.nn.ReLU"}, "not a subclass of monai_ssl.methods.Method"),
    ],
)
def test_invalid_config_values_are_named(overrides, message):
    with pytest.raises(InputError, match=message):
        create_workflow("mean_teacher", **overrides)


@pytest.mark.parametrize(
    "method, expected",
    [
        ("supervised", []),
        ("cps", []),
        ("mean_teacher", [EmaTeacher]),
        ("self_training", [PseudoLabelUpdate]),
        ("cupl", [EmaTeacher, PseudoLabelUpdate]),
        ("auto", [EmaTeacher]),
    ],
)
def test_a_method_creates_its_handlers(method, expected):
    trainer = create_workflow(method, network="unet", **{"train::handlers": []}).trainer
    assert [type(handler) for handler in trainer.handlers[:-1]] == expected


@pytest.mark.parametrize("warm_up, expected_start", [(0.1, 0.2), (0.6, 0.6)])
def test_auto_stores_no_pseudo_label_during_its_warm_up(warm_up, expected_start):
    settings = {"warm_up": warm_up, "inferer": {"focus": 32}}
    trainer = create_workflow("auto", network="unet", settings=settings).trainer
    assert trainer.get_handler(PseudoLabelUpdate).start == expected_start


def test_a_config_holds_no_condition():
    for path in (BUNDLES / "auto" / "configs").iterdir():
        expressions = [line.partition("$")[2] for line in path.read_text().splitlines()]
        assert not [text for text in expressions if {"if", "or", "and", "not"} & set(text.split())]
