"""A run's inference config: everything between a file and its mask."""

from typing import Any

import torch
from monai.bundle import ConfigParser
from torch import nn

from monai_ssl.config.plan import Plan
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.hardware import pick_device
from monai_ssl.inferers import Pipeline
from monai_ssl.run_directory import RunFolder


def _create_component(target: str, *references: str, **arguments: object) -> dict[str, Any]:
    """Return a config component whose arguments include a reference to each config key in `references`."""
    return {"_target_": target, **{key: f"@{key}" for key in references}, **arguments}


def create_ensemble_component(network: dict[str, Any], member_count: int) -> dict[str, Any]:
    """Return the config component of an ensemble of `member_count` times the component `network`."""
    if member_count == 1:
        return network
    return _create_component("monai_ssl.networks.Ensemble", members=[network] * member_count)


def create_inference_config(plan: Plan, member_count: int = 1) -> dict[str, Any]:
    """Return the inference config of `plan`, with `member_count` networks. No text of the user's enters it.

    MONAI runs a stored config as it is, so every name that one has ever used must keep working.
    """
    content = plan.apply_prediction_zoom().to_json()
    postprocessing = [_create_component("monai_ssl.transforms.ToMaskd", "grid", "probabilities")]
    if plan.keep_largest:
        postprocessing.append(
            _create_component("monai_ssl.transforms.KeepLargestd", connected=plan.connected, _disabled_="@plain")
        )
    return {
        "imports": ["$import monai_ssl.bundle as bundle", "$import monai_ssl.hardware as hardware"],
        "dataset_dir": None,
        "output_dir": "predictions",
        "spacing": None,
        "series": None,
        "channels": "$@folder.read_channel_names()",
        "overwrite": False,
        "review": True,
        "rtstruct": False,
        "seg_nrrd": False,
        "terminology": None,
        "probabilities": False,
        "plain": False,
        "openvino": True,
        "int8": True,
        "bundle_root": "$bundle.root()",
        "device": "$hardware.pick_device()",
        "folder": _create_component("monai_ssl.RunFolder", path="@bundle_root"),
        "grid": _create_component("monai_ssl.transforms.Grid", **content["grid"]),
        "scaling": _create_component("monai_ssl.transforms.Scaling", **content["scaling"]),
        "network_def": create_ensemble_component(
            _create_component(plan.network.target) | plan.network.arguments, member_count
        ),
        "preprocessing": _create_component(
            "Compose", transforms=[_create_component("monai_ssl.transforms.LoadScand", "grid", "scaling")]
        ),
        "flips": content["inferer"].pop("flips"),
        "inferer": _create_component("monai_ssl.inferers.SampleInferer", "flips", "plain", **content["inferer"]),
        "postprocessing": _create_component("Compose", transforms=postprocessing),
        "pipeline": _create_component(
            "monai_ssl.inferers.Pipeline",
            *("preprocessing", "inferer", "postprocessing", "device", "openvino", "int8"),
            network="@network_def",
            weights="$@folder.model",
            onnx="$@folder.onnx",
            int8_ranges="$@folder.int8",
        ),
        "dataset": _create_component(
            "monai_ssl.engines.list_inputs", "spacing", "series", "channels", inputs="@dataset_dir"
        ),
        "writer": _create_component(
            "monai_ssl.transforms.SaveMaskd",
            "output_dir",
            "rtstruct",
            "seg_nrrd",
            "terminology",
            labels="$@folder.labels",
        ),
        "evaluator": _create_component(
            "monai_ssl.engines.Predictor",
            "pipeline",
            "dataset",
            "writer",
            "overwrite",
            "review",
            quality="$@folder.quality",
        ),
        "initialize": ["$bundle.check_config()"],
        "run": ["$@evaluator.run()"],
    }


def create_pipeline(plan: Plan, network: nn.Module, device: torch.device) -> Pipeline:
    """Return the pipeline that a run will store, around a network in memory.

    Args:
        plan: The run's plan.
        network: The network, whose weights are used as they are.
        device: The network's device.
    """
    parser = ConfigParser(create_inference_config(plan))
    parser.update({"network_def": network, "device": device, "scaling::any_colour": True})
    parser.update({"pipeline::weights": None, "pipeline::onnx": None, "pipeline::int8_ranges": None})
    return parser.get_parsed_content("pipeline")


def load_pipeline(run: RunFolder, device: str | torch.device | None = None, **overrides: bool) -> Pipeline:
    """Return the pipeline of a finished run, with its weights loaded.

    Args:
        run: The run.
        device: The device. The default is CUDA if it is available.
        **overrides: Values for keys of the inference config, such as `plain`.
    """
    parser = ConfigParser(ConfigParser.load_config_file(run.inference))
    parser.update({"bundle_root": run.path, "device": pick_device(device), **overrides})
    with unwrap_input_errors():
        pipeline: Pipeline = parser.get_parsed_content("pipeline")
    pipeline.load_weights()
    return pipeline
