import os
import shutil
import subprocess
import sys

from tests.monai_ssl.helpers import BUNDLES, REPOSITORY

SCRIPT = """
import multiprocessing, pathlib, sys
import monai_ssl

def reject_network_access(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    sys.addaudithook(reject_network_access)
    assert pathlib.Path(monai_ssl.__file__).parents[1].name == "site"
    monai_ssl.write_bundles("bundles")
    monai_ssl.demo("demo", steps=2)
"""


def test_a_wheel_runs_the_demo_offline(tmp_path):
    for name in ("monai_ssl", "data_prep"):
        shutil.copytree(REPOSITORY / name, tmp_path / "source" / name)
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, tmp_path / "source")
    install = ["install", "--quiet", "--no-deps", "--ignore-requires-python", "--target", "site", "./source"]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=tmp_path, check=True)
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True)
    assert sorted(os.listdir(tmp_path / "bundles")) == sorted(os.listdir(BUNDLES))
    assert (tmp_path / "demo" / "result.png").exists()
