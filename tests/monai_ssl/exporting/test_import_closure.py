from monai_ssl.exporting.import_closure import find_import_closure

SOURCES = {
    "monai_ssl/__init__.py": "",
    "monai_ssl/__init__.pyi": "from .model import Model as Model\nfrom .training import train as train",
    "monai_ssl/model.py": """
import json
from typing import TYPE_CHECKING
from monai_ssl.pages import rendering

if TYPE_CHECKING:
    from monai_ssl.training import train

def read():
    from data_prep.reader import read_image
""",
    "monai_ssl/training.py": "import tensorboard",
    "monai_ssl/pages/__init__.py": "",
    "monai_ssl/pages/rendering.py": "from jinja2 import Environment\nfrom ..model import Model",
    "monai_ssl/pages/charts.py": "import matplotlib",
    "monai_ssl/pages/templates/page.html": "",
    "monai_ssl/pages/__pycache__/rendering.pyc": "",
    "monai_ssl/unused/__init__.py": "",
    "monai_ssl/unused/data.json": "",
    "data_prep/__init__.py": "",
    "data_prep/reader.py": "import PIL.Image",
}


def test_the_closure_follows_stubs_and_deferred_imports_and_takes_package_data(tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    closure = find_import_closure(["monai_ssl.Model"], tmp_path)
    assert closure.external_modules == {"jinja2", "PIL"}
    assert SOURCES.keys() - {path.as_posix() for path in closure.files} == {
        "monai_ssl/training.py",
        "monai_ssl/pages/charts.py",
        "monai_ssl/pages/__pycache__/rendering.pyc",
        "monai_ssl/unused/__init__.py",
        "monai_ssl/unused/data.json",
    }
