"""What only a GPU can show. The other tests also train on one when it is present."""

import numpy as np
import pytest
import torch

import monai_ssl
from monai_ssl import Model
from tests.monai_ssl.helpers import read_curves

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_a_gpu_predicts_the_masks_of_a_cpu(cardiac_run, cardiac_dataset):
    models = [Model(cardiac_run, device=device) for device in ("cuda", "cpu")]
    first, second = (np.stack([model(case.image) for case in cardiac_dataset.get_cases("test")]) for model in models)
    assert 2 * ((first == second) & (first > 0)).sum() / ((first > 0).sum() + (second > 0).sum()) > 0.99


# Between them: a teacher called many times, two students, a discriminator, and a batch that changes during the run.
@pytest.mark.parametrize("method", ["uamt", "cps", "dan", "cupl", "auto"])
def test_compiled_steps_follow_the_losses_of_plain_steps(method, cardiac_dataset, minimal_train_options, tmp_path):
    torch.compiler.reset()
    settings = minimal_train_options["settings"] | {"network.dropout": [0, 0], "pseudo_labels.threshold": 9}
    options = minimal_train_options | {"method": method, "steps": 24, "precision": "fp32", "settings": settings}
    runs = [
        monai_ssl.train(cardiac_dataset.directory, tmp_path / str(on), compile=on, **options) for on in (False, True)
    ]
    plain, compiled = (read_curves(run)["loss/total"] for run in runs)
    np.testing.assert_allclose(compiled, plain, rtol=0.02)
