"""The factories that a train config and its overlays name. A stored config depends on their signatures."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from monai_ssl import distributed
from monai_ssl.bundle.context import TrainingContext
from monai_ssl.bundle.held_out import CaseSelection, check_same_classes, require_cases, select_cases
from monai_ssl.bundle.inference_config import create_pipeline
from monai_ssl.bundle.networks import instantiate_network, load_matching_weights
from monai_ssl.bundle.report import complete_run
from monai_ssl.bundle.writer import BundleWriter
from monai_ssl.engines import ProgressTracker, SemiSupervisedTrainer, Validator
from monai_ssl.hardware import move_to_device
from monai_ssl.methods import Method
from monai_ssl.metrics import format_scores
from monai_ssl.run_directory import RunFolder


def _get_pretrained_weights(context: TrainingContext) -> bool | Path:
    # MONAI inspects a bundle without a dataset, which must not download anything.
    return context.options.dataset_dir is not None and context.options.weights


def create_network(context: TrainingContext) -> nn.Module:
    """Return the network of `context`, with pretrained weights or those of `init_from`."""
    if context.options.init_from is None:
        return instantiate_network(context.plan.network, _get_pretrained_weights(context))
    network = instantiate_network(context.plan.network)
    load_matching_weights(network, RunFolder.open(context.options.init_from))
    return network


def _create_method(context: TrainingContext, network: nn.Module) -> Method:
    arguments: dict = {key: value for key, value in context.options.method.items() if key != "_target_"}
    if peer_config := context.method_class.get_peer_config(context.plan):
        arguments["peer"] = instantiate_network(peer_config, _get_pretrained_weights(context), "counterpart")
    return context.method_class(network=network, plan=context.plan, **arguments)


def _create_validator(
    context: TrainingContext, network: nn.Module, selection: CaseSelection, handlers: Sequence[object] = ()
) -> Validator:
    pipeline = create_pipeline(context.plan, network, context.device)
    return Validator(pipeline, selection.cases, context.dataset.labels.names, selection.excluded, handlers)


def create_trainer(
    context: TrainingContext, network: nn.Module, handlers: Sequence[object], max_epochs: int, epoch_length: int
) -> SemiSupervisedTrainer:
    """Return the trainer.

    Args:
        context: The result of `create_context`.
        network: The result of `create_network`.
        handlers: Handlers that run after the method's own, and before the one that writes the bundle.
        max_epochs: With `epoch_length`, lets a caller such as MONAI FL train some steps at a time.
        epoch_length: The steps of an epoch.
    """
    options = context.options
    tracker = ProgressTracker(options.steps or context.plan.steps, options.minutes, context.start_time)
    method = _create_method(context, network)
    selection = select_cases(context.dataset, "validation", RunFolder(options.init_from) if options.init_from else None)
    return SemiSupervisedTrainer(
        method,
        context.sampler,
        tracker,
        _create_validator(context, method.inference_network, selection),
        context.run_directory,
        options,
        [*method.create_handlers(context.sampler, options.pseudo_labels), *handlers, BundleWriter()],
        max_epochs,
        epoch_length,
    )


def run_training(trainer: SemiSupervisedTrainer) -> None:
    """Run `trainer`. With `resume`, a finished run only gets the files that it lacks."""
    if not (trainer.options.resume and trainer.run_directory.is_finished):
        trainer.run()
    elif distributed.get_rank() == 0:
        complete_run(trainer.run_directory)


def get_evaluated_run(output_dir: str | Path | None, bundle_root: str | Path) -> RunFolder:
    """Return the run in `output_dir`, or without one the bundle at `bundle_root`."""
    return RunFolder(output_dir or bundle_root)


def create_evaluator(
    context: TrainingContext, network: nn.Module, run: RunFolder, split: str, handlers: Sequence[object]
) -> Validator:
    """Return the evaluator of the `evaluate` overlay.

    Args:
        context: The result of `create_context`.
        network: The network, whose weights a handler or the caller loads.
        run: The run that is scored. Under MONAI FL it is an untrained bundle.
        split: The split to score.
        handlers: The evaluator's handlers.
    """
    is_scoring_run = run.is_finished and context.options.dataset_dir is not None
    if is_scoring_run:
        check_same_classes(run, context.dataset)
    selection = select_cases(context.dataset, split, run if is_scoring_run else None)
    return _create_validator(context, move_to_device(network, context.device), selection, handlers)


def run_evaluation(evaluator: Validator) -> None:
    """Run `evaluator` and print its scores."""
    require_cases(CaseSelection(evaluator.cases, evaluator.excluded), "--split", "--dataset_dir")
    evaluator.run()
    if evaluator.scores and distributed.get_rank() == 0:
        print(format_scores(evaluator.scores))
