import pytest
import torch
from monai.bundle import ConfigWorkflow, load, verify_net_in_out

import monai_ssl
from monai_ssl.config.methods import METHODS
from tests.monai_ssl.helpers import BUNDLES, create_workflow


def test_bundles_match_the_template(tmp_path):
    def read_contents(directory):
        files = {file.relative_to(directory): file.read_text() for file in directory.rglob("*") if file.is_file()}
        libraries = ('"monai_version"', '"pytorch_version"', '"numpy_version"')
        return {
            name: [line for line in text.split("\n") if not line.strip().startswith(libraries)]
            for name, text in files.items()
        }

    assert read_contents(BUNDLES) == read_contents(monai_ssl.write_bundles(tmp_path)), "run `make bundles`"


@pytest.mark.parametrize("method", METHODS)
def test_monai_accepts_the_bundle(method):
    configs = BUNDLES / method / "configs"
    assert create_workflow(method).check_properties() == []
    inference = ConfigWorkflow(str(configs / "inference.json"), logging_file=False, workflow_type="inference")
    inference.initialize()
    assert inference.check_properties() == []
    verify_net_in_out("network_def", str(configs / "metadata.json"), str(configs / "inference.json"))


def test_monai_loads_a_run_with_its_weights(cardiac_run):
    saved = torch.load(cardiac_run / "models" / "model.pt", weights_only=True)
    for workflow_type in ("inference", "train"):
        network = load(cardiac_run.name, bundle_dir=cardiac_run.parent, workflow_type=workflow_type)
        assert all(torch.equal(value.cpu(), saved[name]) for name, value in network.state_dict().items())
    verify_net_in_out(
        "network_def", *(str(cardiac_run / "configs" / f"{name}.json") for name in ("metadata", "inference"))
    )


def test_nothing_private_outside_private(cardiac_run, cardiac_dataset):
    private_strings = [b"patient0", cardiac_dataset.directory.parent.name.encode(), str(cardiac_run.parent).encode()]
    for file in cardiac_run.rglob("*"):
        if file.is_file() and file.relative_to(cardiac_run).parts[0] != "private":
            assert not [private_string for private_string in private_strings if private_string in file.read_bytes()], (
                file
            )
