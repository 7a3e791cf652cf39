"""Makes a bundle's inference config independent of the installed monai-ssl."""

import json
import re
import shutil
import sys
from collections.abc import Mapping, Set
from importlib import metadata
from typing import Any

from monai_ssl.config.template import TEMPLATE_DIRECTORY
from monai_ssl.exporting.import_closure import SOURCE_ROOT, find_import_closure
from monai_ssl.files import write_json, write_text
from monai_ssl.run_directory import RunFolder

SCRIPTS_IMPORT = "$import scripts"
SCRIPTS_INIT = '''"""Unchanged copies of the modules of monai-ssl that configs/inference.json needs."""

import sys
from pathlib import Path

# At the end of the path, so that an installed monai-ssl, which can also train, takes precedence.
sys.path.append(str(Path(__file__).resolve().parent))
'''
LICENSE_SCOPE = """The license below covers this bundle's configs/ and scripts/.
The weights in models/ follow the terms of their training data and pretrained encoder.
"""
# Distributions that a module loads as plugins, and that therefore appear in no import statement.
PLUGIN_DISTRIBUTIONS = {
    "monai": ("einops", "fire", "pytorch-ignite"),
    "pydicom": ("pylibjpeg", "pylibjpeg-openjpeg", "python-gdcm"),
}


def _list_config_names(config: Mapping[str, Any]) -> list[str]:
    """Return the dotted paths in the targets, imports and expressions of `config`."""
    text = json.dumps(config)
    names = re.findall(r'"_target_": "(\w+\.[\w.]+)"', text)
    for module, alias in re.findall(r'"\$import ([\w.]+)(?: as (\w+))?"', text):
        attributes = re.findall(rf"(?<![\w.@]){re.escape(alias or module)}(\.[\w.]+)", text)
        names += [module, *(module + attribute for attribute in attributes)]
    return names


def _find_package_versions(modules: Set[str]) -> dict[str, str]:
    """Return the installed version of each distribution that provides `modules`, and name the others on stderr."""
    distributions_by_module = metadata.packages_distributions()
    for module in sorted(modules - distributions_by_module.keys()):
        print(f"The bundle imports {module}, which it neither includes nor lists. Share that too.", file=sys.stderr)
    names = {
        name
        for module in modules
        for name in (*distributions_by_module.get(module, ()), *PLUGIN_DISTRIBUTIONS.get(module, ()))
    }
    # A local version, such as torch's +cpu, exists only on its maker's index.
    return {name: metadata.version(name).partition("+")[0] for name in sorted(names, key=str.casefold)}


def write_standalone_files(source: RunFolder, target: RunFolder) -> dict[str, str]:
    """Write the inference config, the modules that it needs in scripts/, requirements.txt and LICENSE.

    Args:
        source: The run, or an earlier export.
        target: The output bundle.

    Returns:
        The version of each required distribution.
    """
    config = json.loads(source.inference.read_bytes())
    config["imports"] = [statement for statement in config["imports"] if statement != SCRIPTS_IMPORT]
    closure = find_import_closure(_list_config_names(config))
    scripts_directory = target.path / "scripts"
    write_text(scripts_directory / "__init__.py", SCRIPTS_INIT)
    for path in closure.files:
        (scripts_directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SOURCE_ROOT / path, scripts_directory / path)

    config["imports"].insert(0, SCRIPTS_IMPORT)
    # MONAI puts the bundle on the path after `initialize`, and never repeats an import that has failed.
    config["run"] = [*config.pop("initialize", []), *config["run"]]
    write_json(target.inference, config)

    versions = _find_package_versions(closure.external_modules)
    write_text(target.path / "requirements.txt", "".join(f"{name}=={version}\n" for name, version in versions.items()))
    write_text(target.path / "LICENSE", LICENSE_SCOPE + (TEMPLATE_DIRECTORY / "LICENSE").read_text(encoding="utf-8"))
    return versions
