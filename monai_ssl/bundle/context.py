"""Builds a run's dataset, plan and sampler from the plain values of its train config."""

from dataclasses import fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import torch
from pydantic_core import to_jsonable_python

from data_prep.dataset.manifest import SPLITS, Dataset
from data_prep.errors import InputError
from monai_ssl import distributed, methods
from monai_ssl.bundle.arguments import validate_arguments
from monai_ssl.bundle.rendering import EXAMPLE_LABELS
from monai_ssl.config.options import TrainOptions
from monai_ssl.config.plan import Plan
from monai_ssl.data import PatchBatchSampler, PreprocessedCache, PseudoLabelStore, open_dataset
from monai_ssl.engines.trainer import seed_torch
from monai_ssl.hardware import pick_device
from monai_ssl.planning.budget import Budget, get_device_speed
from monai_ssl.planning.fingerprint import compute_fingerprint
from monai_ssl.planning.network_specs import get_network_name
from monai_ssl.planning.recipes import create_plan
from monai_ssl.run_directory import RunFolder


class TrainingContext:
    """What the factories of a train config share. No data is read before a property needs it.

    Args:
        options: The validated options.
        method_class: The method.
        device: The device.
        start_time: The `time.monotonic` from which a budget in minutes counts. The default is the trainer's creation.
    """

    def __init__(
        self, options: TrainOptions, method_class: type[methods.Method], device: torch.device, start_time: float | None
    ) -> None:
        self.options = options
        self.method_class = method_class
        self.device = device
        self.start_time = start_time
        self.run_directory = RunFolder(options.output_dir or ".")

    def initialize(self) -> None:
        """Join the process group, if there is one, and seed the initial weights."""
        distributed.init_process_group(self.device)
        seed_torch(self.options.seed)

    def finalize(self) -> None:
        """Leave the process group, if there is one."""
        distributed.destroy_process_group()

    @cached_property
    def dataset(self) -> Dataset:
        """The dataset. It is empty without `dataset_dir`, so that MONAI can inspect a bundle."""
        if self.options.dataset_dir is None:
            return Dataset(Path(), EXAMPLE_LABELS, False, {split: [] for split in SPLITS})
        options = self.options
        return open_dataset(self.options.dataset_dir, options.labeled, options.unlabeled, options.fold)

    @cached_property
    def plan(self) -> Plan:
        """The stored plan of `output_dir`, or else the recipe's for this method, with the settings applied."""
        options = self.options
        if options.output_dir and (stored_plan := self.run_directory.read_plan()):
            return stored_plan.apply_settings(options.settings)
        # A trained run's config holds a whole plan, so the data need not be measured.
        is_whole_plan = all(entry.name in options.settings for entry in fields(Plan))
        fingerprint = compute_fingerprint(self.dataset) if options.dataset_dir and not is_whole_plan else None
        budget = Budget(get_device_speed(self.device), options.minutes, options.steps)
        network, encoder = options.network, options.encoder
        if options.init_from and not (network or encoder):  # Its weights fit no other network.
            earlier_network = RunFolder.open(options.init_from).read_record().plan.network
            network, encoder = (
                get_network_name(earlier_network),
                cast(str | None, earlier_network.arguments.get("encoder")),
            )
        plan = create_plan(fingerprint, options.recipe, network, encoder, budget)
        plan = self.method_class.adjust_plan(plan, has_unlabeled=bool(self.dataset.get_cases("unlabeled")))
        return plan.apply_settings(options.settings)

    @cached_property
    def sampler(self) -> PatchBatchSampler:
        """The training batches."""
        fold = self.options.fold
        shared_directory = RunFolder(fold.parents[2]).cache if fold else None
        cache = PreprocessedCache(
            self.dataset, self.plan, self.run_directory.cache, self.options.screen, shared_directory
        )
        return PatchBatchSampler(cache, self.device, PseudoLabelStore(self.run_directory.pseudo_labels))


def _get_dotted_path(method_class: type) -> str:
    is_built_in = getattr(methods, method_class.__name__, None) is method_class
    return f"{methods.__name__ if is_built_in else method_class.__module__}.{method_class.__qualname__}"


def create_context(
    method: type | partial, device: str | torch.device | None = None, start_time: float | None = None, **values: Any
) -> TrainingContext:
    """Validate a train config's values, before any data is read.

    Args:
        method: The method's class, with its arguments bound. MONAI creates it from a component in `callable` mode.
        device: The device. The default is CUDA if it is available.
        start_time: The `time.monotonic` from which a budget in minutes counts.
        **values: The other fields of `TrainOptions`.

    Returns:
        The context that the other factories take.
    """
    bound_method = partial(method)  # This flattens a partial, and gives a bare class empty keywords.
    method_class = bound_method.func
    if not (isinstance(method_class, type) and issubclass(method_class, methods.Method)):
        raise InputError(f"The method {method_class} is not a subclass of monai_ssl.methods.Method.")
    arguments = validate_arguments(method_class, bound_method.keywords, "method", ("network", "plan", "peer"))
    values["method"] = {"_target_": _get_dotted_path(method_class), **arguments}
    values |= {key: to_jsonable_python(values[key]) for key in ("method", "settings", "pseudo_labels") if key in values}
    options = TrainOptions.from_config(values)
    create_plan(None, options.recipe, options.network, options.encoder).apply_settings(options.settings)
    return TrainingContext(options, method_class, pick_device(device), start_time)
