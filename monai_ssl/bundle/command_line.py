"""What a config needs from `python -m monai.bundle run`, which gives its expressions no access to the config."""

import re
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import monai.bundle
from fire.parser import DefaultParseValue
from monai.bundle import ConfigParser
from monai.utils import ensure_tuple

from monai_ssl.allocator import configure_malloc
from monai_ssl.config.migration import is_format_1, migrate_train_config
from monai_ssl.errors import create_choice_error, install_error_hook
from monai_ssl.files import write_json

# Arguments of MONAI's `run`, and keys that its experiment tracking reads.
MONAI_KEYS = (
    *("run_id", "init_id", "final_id", "meta_file", "logging_file", "tracking", "args_file", "workflow_name"),
    *("run_name", "experiment_name", "tracking_uri", "save_execute_config", "is_not_rank0", "finalize"),
)
BOOLEANS = {"true": True, "false": False}

_is_checked = False


def root() -> str:
    """Return the directory of the bundle that MONAI is running, or else the working directory.

    `ConfigWorkflow.run` inserts that directory into `sys.path`, at index 1.
    """
    if not (len(sys.path) > 1 and (Path(sys.path[1]) / "models" / "labels.json").is_file()):
        return "."
    # At the end of the list it stays importable, and cannot be taken for the root of a later workflow.
    sys.path.append(sys.path.pop(1))
    return str(Path(sys.path[-1]).resolve())


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """Return the `--key value` pairs in `arguments`, with the values that MONAI's command line gives them."""
    overrides = {}
    for argument, following in zip(arguments, [*arguments[1:], "--"], strict=True):
        if argument.startswith("--") and argument != "--":
            key, separator, text = argument[2:].partition("=")
            if not separator:
                text = "True" if following.startswith("--") else following
            overrides[key.replace("-", "_").replace("#", "::")] = DefaultParseValue(text)
    return overrides


def _list_keys(config: Mapping[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        yield key
        if key in ("train", "validate"):
            yield from (f"{key}::{child}" for child in value)


def check_override_keys(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
    """Raise `InputError` for an override that MONAI would add to the config and never read.

    Args:
        config: The content of the config files.
        overrides: The command line's values, by config ID.
    """
    known_keys = [*_list_keys(config), *MONAI_KEYS]
    for config_id in overrides:
        parts = config_id.split("::")
        key = "::".join(parts[:2]) if parts[0] in ("train", "validate") else parts[0]
        is_referenced = re.search(rf"@{re.escape(key)}\b", str([config, overrides]))
        if key not in known_keys and not is_referenced:
            raise create_choice_error("config key", key, known_keys)


def check_config() -> None:
    """Under `python -m monai.bundle run`, validate the command line. In any other process, do nothing.

    MONAI ignores a mistyped key, and takes `false` for a true string. A config that needs its booleans converted or
    its format migrated is run from here in corrected form, and the process then exits.
    """
    global _is_checked
    if _is_checked or getattr(sys.modules["__main__"].__spec__, "name", None) != "monai.bundle.__main__":
        return
    _is_checked = True
    install_error_hook()
    configure_malloc(keep_large_blocks=False)
    overrides = parse_overrides(sys.argv[1:])
    if "config_file" not in overrides:
        return
    files = ensure_tuple(overrides.pop("config_file"))
    stored_config = ConfigParser.load_config_files(files)
    config = migrate_train_config(stored_config)
    check_override_keys(config, overrides)
    booleans = {key: BOOLEANS[value] for key, value in overrides.items() if str(value) in BOOLEANS}
    if is_format_1(stored_config) or booleans:
        _run_corrected(config, Path(files[0]).resolve().parent, overrides | booleans)
        sys.exit(0)


def _run_corrected(config: Mapping[str, Any], config_directory: Path, overrides: Mapping[str, Any]) -> None:
    defaults = {"bundle_root": config_directory.parent, "logging_file": False}
    if (config_directory / "metadata.json").is_file():
        defaults["meta_file"] = config_directory / "metadata.json"
    warnings.simplefilter("ignore", UserWarning)  # MONAI has already warned that a config is code.
    sys.path.append(str(config_directory.parent))  # For a custom class in the bundle's scripts/.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "config.json"
        write_json(path, config)
        monai.bundle.run(config_file=str(path), **{**defaults, **overrides})
