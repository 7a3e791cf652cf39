import pytest

import monai_ssl


@pytest.fixture(scope="session")
def isotropic_run(isotropic_dataset, tmp_path_factory):
    """A 3D run whose window is smaller than its volumes."""
    settings = {"network.widths": [4, 8], "labeled_batch": 2, "optimizer.lr": 0.03, "grid.spacing": 1.3}
    settings |= {"patch": [12, 16, 12], "inferer.window": [12, 16, 12]}
    options = {"method": "supervised", "network": "unet", "steps": 50, "validations": 1, "settings": settings}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("monai_ssl.bundle.report.write_run_report", lambda *arguments, **keywords: None)
        return monai_ssl.train(isotropic_dataset.directory, tmp_path_factory.mktemp("run"), **options)


@pytest.fixture
def runs_and_images(rgb_run, rgb_dataset, cardiac_run, cardiac_dataset, isotropic_run, isotropic_dataset):
    return {
        "2d": (rgb_run, rgb_dataset.get_cases("unlabeled")[0].image),
        "sliced": (cardiac_run, cardiac_dataset.get_cases("test")[0].image),
        "3d": (isotropic_run, isotropic_dataset.get_cases("unlabeled")[0].image),
    }
