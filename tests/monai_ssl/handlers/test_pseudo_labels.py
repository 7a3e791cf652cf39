import copy

import pytest
import torch
from ignite.engine import Engine
from monai.engines import SupervisedTrainer
from monai.transforms import Compose
from torch import nn

from monai_ssl.data import PseudoLabelStore
from monai_ssl.handlers import EmaTeacher, PseudoLabelUpdate
from monai_ssl.networks import UNet
from monai_ssl.transforms import RandAppearance, RandCutMix, RandWarp


def create_constant_network(foreground):
    network = nn.Conv2d(1, 2, 1)
    network.weight.data.zero_()
    network.bias.data = torch.tensor([1 - foreground, foreground]).log()
    return network


def test_an_update_rejects_disagreement_and_averages(tmp_path):
    store, images = PseudoLabelStore(tmp_path), [torch.zeros(2, 1, 4, 4)] * 2
    update = PseudoLabelUpdate(store, images, create_constant_network(0.8), create_constant_network(0.8))
    assert update.update_labels([0, 1]) == 1
    update.teacher = create_constant_network(0.4)
    assert update.update_labels([0]) == 0
    assert store[0][0, 1, 0, 0].item() == pytest.approx(0.8, abs=0.003)
    update.student = create_constant_network(0.41)
    assert update.update_labels([0]) == 1
    assert [store[case][0, 1, 0, 0].item() for case in (0, 1)] == pytest.approx([0.6, 0.8], abs=0.003)
    assert len(list(tmp_path.glob("*.target.npy"))) == 2


@pytest.mark.parametrize("keep_largest", [False, True])
def test_spurious_components_of_a_pseudo_label(tmp_path, keep_largest):
    teacher, image = nn.Conv2d(1, 2, 1), torch.zeros(2, 1, 12, 12)
    teacher.weight.data, teacher.bias.data = torch.tensor([0.0, 40.0]).view(2, 1, 1, 1), torch.tensor([20.0, 0.0])
    image[:, :, :4, :4] = image[0, :, 9:, 9:] = 1
    store = PseudoLabelStore(tmp_path)
    PseudoLabelUpdate(store, [image], teacher, keep_largest=keep_largest).update_labels([0])
    image[0, :, 9:, 9:] = not keep_largest
    assert torch.equal(store[0], torch.cat([1 - image, image], 1))


@pytest.mark.parametrize("patch, cases", [(None, 8), ([4, 4], 2)])
def test_an_update_labels_no_more_than_training_draws(tmp_path, patch, cases):
    store, engine = PseudoLabelStore(tmp_path), Engine(lambda *_: None)
    images = [torch.zeros(2, 1, 8, 8)] * 20
    PseudoLabelUpdate(
        store, images, create_constant_network(0.8), start=0.5, interval=0.5, batch=4, patch=patch
    ).attach(engine)
    engine.run(range(8))
    assert len(store) == cases


def test_a_checkpoint_keeps_its_labels(tmp_path):
    store = PseudoLabelStore(tmp_path)
    update = PseudoLabelUpdate(store, [torch.zeros(1, 1, 4, 4)], create_constant_network(0.8), momentum=0)
    update.update_labels([0])
    state = update.state_dict()
    update.load_state_dict(state)
    update.teacher = create_constant_network(0.2)
    update.update_labels([0])
    update.load_state_dict(state)
    assert store[0][0, 1, 0, 0].item() == pytest.approx(0.8, abs=0.003)


def test_in_a_plain_monai_trainer(tmp_path):
    network, store = UNet(1, 2, widths=(4, 8)), PseudoLabelStore(tmp_path)
    teacher, before = copy.deepcopy(network), network.head.weight.clone()
    images = Compose([RandWarp(degrees=20), RandAppearance(), RandCutMix()])(torch.rand(2, 1, 16, 16))
    update = PseudoLabelUpdate(store, list(torch.rand(3, 1, 1, 16, 16)), teacher, start=0.5, interval=0.25)
    SupervisedTrainer(
        "cpu",
        max_epochs=2,
        train_data_loader=[{"image": images, "label": (images[:, 0] > 0.5).long()}] * 4,
        network=network,
        optimizer=torch.optim.SGD(network.parameters(), 0.1),
        loss_function=nn.CrossEntropyLoss(),
        train_handlers=[EmaTeacher(network, teacher), update],
    ).run()
    assert (update.update_count, len(store), store[2].shape) == (2, 3, (1, 2, 16, 16))
    assert not torch.equal(teacher.head.weight, before)
