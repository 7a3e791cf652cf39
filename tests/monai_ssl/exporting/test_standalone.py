import json
import os
import shutil
import subprocess
import sys
from importlib import metadata

import nibabel
import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydicom.uid import JPEG2000Lossless

import monai_ssl
from data_prep.io.reader import read_image
from monai_ssl import Model, RunFolder
from monai_ssl.config.template import TEMPLATE_DIRECTORY
from monai_ssl.exporting.standalone import write_standalone_files
from monai_ssl.files import write_json
from tests.data_prep.files import write_dicom_series
from tests.monai_ssl.helpers import REPOSITORY

# Runs MONAI's command line once per bundle, each time without the modules of the previous bundle.
SCRIPT = """
import importlib.util, json, runpy, sys
import nibabel, numpy, torch
from monai.bundle import ConfigParser
from monai.data import MetaTensor

search_path = list(sys.path)
for bundle, arguments in json.loads(sys.argv[1]).items():
    sys.path[:] = search_path
    for name in [name for name in sys.modules if name.split(".")[0] in ("scripts", "monai_ssl", "data_prep")]:
        del sys.modules[name]
    assert not importlib.util.find_spec("monai_ssl") and not importlib.util.find_spec("data_prep")
    config_file = f"{bundle}/configs/inference.json"
    sys.argv[1:] = ["run", "--config_file", config_file, "--output_dir", f"{bundle}-masks", *arguments]
    try:
        runpy.run_module("monai.bundle", run_name="__main__", alter_sys=True)
    except SystemExit as error:
        assert not error.code

# MONAI Deploy calls the parts of the config on a loaded volume.
parser = ConfigParser(ConfigParser.load_config_file(config_file))
scan = nibabel.load(arguments[1])
data = parser.preprocessing({"image": MetaTensor(scan.get_fdata()[None], affine=torch.tensor(scan.affine))})
parser.network_def.load_state_dict(torch.load(f"{bundle}/models/model.pt"))
data["pred"] = parser.inferer(data["image"][None], parser.network_def.eval())[0]
numpy.save("from_tensor.npy", parser.postprocessing(data)["pred"][0])
"""


def link_distributions(requirements, directory):
    """Fill `directory` with links to the installed `requirements` and their dependencies, and to nothing else."""
    directory.mkdir()
    pending = list(map(Requirement, requirements))
    visited = set()
    while pending:
        requirement = pending.pop()
        if (key := (canonicalize_name(requirement.name), *requirement.extras)) in visited:
            continue
        visited.add(key)
        for distribution in metadata.distributions(name=requirement.name):
            entries = {line.split(",")[0].split("/")[0] for line in distribution.read_text("RECORD").splitlines()}
            for entry in entries - {"..", "__pycache__", *os.listdir(directory)}:
                (directory / entry).symlink_to(distribution.locate_file(entry))
            for dependency in map(Requirement, distribution.requires or ()):
                extras = ("", *requirement.extras)
                if not dependency.marker or any(dependency.marker.evaluate({"extra": extra}) for extra in extras):
                    pending.append(dependency)


def test_exports_predict_with_only_their_listed_packages(runs_and_images, tmp_path):
    stored = REPOSITORY / "tests" / "fixtures" / "format-1"
    scan = nibabel.load(stored / "data" / "images" / "patient099_frame01.nii.gz")
    write_dicom_series(tmp_path / "series", scan.get_fdata(), scan.affine, compression=JPEG2000Lossless)
    runs_and_images = {"format-1": (stored / "run", tmp_path / "series"), **runs_and_images}
    arguments = {}
    for kind, (run, image) in runs_and_images.items():
        monai_ssl.export(run, tmp_path / kind)
        arguments[kind] = ["--dataset_dir", str(image), *(["--plain", "false"] if kind == "sliced" else [])]
    versions = RunFolder(tmp_path / "3d").read_metadata()["required_packages_version"]
    requirements = (tmp_path / "3d" / "requirements.txt").read_text().split()
    assert requirements == [f"{name}=={version}" for name, version in versions.items()]
    link_distributions(requirements, tmp_path / "site")

    command = [sys.executable, "-S", "-c", SCRIPT, json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr

    for kind, (run, image) in runs_and_images.items():
        # A run of format 1 has no ONNX file, and PyTorch rounds differently.
        reference = tmp_path / kind if kind == "format-1" else run
        (mask_path,) = monai_ssl.predict(reference, image, tmp_path / f"{kind}-expected")
        expected = read_image(mask_path).array
        assert 0 < np.count_nonzero(expected) < expected.size / 2
        assert np.array_equal(read_image(tmp_path / f"{kind}-masks" / mask_path.name).array, expected), kind
        assert sorted(os.listdir(tmp_path / f"{kind}-masks")) == sorted(os.listdir(mask_path.parent))
    assert (np.load(tmp_path / "from_tensor.npy") != expected[0]).sum() <= 0.02 * np.count_nonzero(expected)
    assert np.array_equal(Model(tmp_path / "3d")(image), expected[0])


def test_a_module_of_the_user_is_reported_and_not_copied(rgb_run, tmp_path, capsys):
    source = RunFolder(shutil.copytree(rgb_run / "configs", tmp_path / "run" / "configs").parent)
    config = json.loads(source.inference.read_bytes())
    write_json(source.inference, config | {"network_def": {"_target_": "my_package.Network"}})
    assert "my_package" not in write_standalone_files(source, RunFolder(tmp_path / "first"))
    assert "imports my_package, which it neither includes nor lists" in capsys.readouterr().err
    # An export of an export has the same config.
    first, second = RunFolder(tmp_path / "first"), RunFolder(tmp_path / "second")
    write_standalone_files(first, second)
    assert second.inference.read_bytes() == first.inference.read_bytes()


def test_the_packaged_license_is_the_projects():
    assert (TEMPLATE_DIRECTORY / "LICENSE").read_bytes() == (REPOSITORY / "LICENSE").read_bytes()
