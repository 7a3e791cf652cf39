"""Turns a finished training into a bundle."""

import sys
from dataclasses import replace

from ignite.engine import Events

from monai_ssl import distributed
from monai_ssl.bundle.model_card import format_model_card
from monai_ssl.bundle.rendering import write_inference_files, write_train_configs
from monai_ssl.bundle.report import complete_run
from monai_ssl.config.methods import METHODS
from monai_ssl.config.migration import FORMAT_VERSION
from monai_ssl.config.options import TrainOptions
from monai_ssl.config.record import RunRecord
from monai_ssl.config.template import read_template
from monai_ssl.data.identity import read_identities, write_identities
from monai_ssl.engines.trainer import SemiSupervisedTrainer
from monai_ssl.engines.validator import get_dice_on_positives
from monai_ssl.files import write_json, write_text
from monai_ssl.handlers import PseudoLabelUpdate, TensorBoardHandler
from monai_ssl.handlers.checkpoint import check_weights_finite, save_atomically
from monai_ssl.metrics.appearance import AppearanceModel
from monai_ssl.metrics.quality import QualityReference, fit_exponent
from monai_ssl.metrics.structures import fit_structure_ranges
from monai_ssl.reports.table import write_csv
from monai_ssl.run_directory import RunFolder


def _is_custom_method(options: TrainOptions) -> bool:
    return options.method["_target_"] != METHODS.get(options.name, METHODS["supervised"]).target


def _create_record(trainer: SemiSupervisedTrainer) -> RunRecord:
    options = trainer.options
    cache = trainer.sampler.cache
    scores = trainer.validator.scores
    return RunRecord(
        format_version=FORMAT_VERSION,
        method=str(options.method["_target_"]) if _is_custom_method(options) else options.name,
        seed=options.seed,
        steps=trainer.tracker.step,
        minutes=round(trainer.tracker.seconds / 60, 2),
        device=trainer.state.device.type,
        processes=distributed.get_world_size(),
        labeled_cases=len(cache.labeled),
        unlabeled_cases=len(cache.usable_indices) if trainer.method.weight else 0,
        pretrained="encoder" in cache.plan.network.arguments and bool(options.weights) and not options.init_from,
        fine_tuned=bool(options.init_from),
        has_partial_labels=cache.has_partial_labels,
        validation_dice=scores["mean"]["dice"] if scores else None,
        validation_dice_on_positives=get_dice_on_positives(scores) if scores else None,
        validation_is_partial=bool(scores and scores.get("partial")),
        plan=replace(cache.plan, scaling=replace(cache.plan.scaling, any_colour=cache.has_mixed_color)),
    )


def _create_quality_reference(trainer: SemiSupervisedTrainer) -> QualityReference:
    cache = trainer.sampler.cache
    scores = trainer.validator.scores
    return QualityReference(
        fit_exponent(list(scores["cases"].values()) if scores else []),
        AppearanceModel.fit(cache.appearances),
        fit_structure_ranges(cache.structures),
    )


def _write_excluded_cases(trainer: SemiSupervisedTrainer) -> None:
    cache = trainer.sampler.cache
    update = trainer.get_handler(PseudoLabelUpdate)
    reasons = dict.fromkeys(sorted(update.rejected_cases) if update else (), "its pseudo-label was never accepted")
    reasons |= dict.fromkeys(cache.outlier_indices, "it looks unlike every labeled case")
    if reasons:
        path = trainer.run_directory.excluded_cases
        write_csv(
            path, [{"case": cache.unlabeled.cases[index].name, "reason": reason} for index, reason in reasons.items()]
        )
        print(f"\n{len(reasons)} unlabeled case(s) were excluded: {path}", file=sys.stderr)


class BundleWriter:
    """Records the options and the training cases at the start, and writes the bundle at the end."""

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Register with `trainer` on the first rank."""
        if distributed.get_rank() == 0:
            trainer.add_event_handler(Events.STARTED, self._record_start)
            trainer.add_event_handler(Events.COMPLETED, self._write_bundle)

    def _record_start(self, trainer: SemiSupervisedTrainer) -> None:
        run = trainer.run_directory
        options = trainer.options
        cache = trainer.sampler.cache
        config = read_template("train") | options.to_json()
        config["dataset_dir"] = cache.dataset.directory
        config["method"]["_mode_"] = "callable"
        write_json(run.train_config, config)
        write_json(run.plan, cache.plan.to_json())
        inherited = read_identities(RunFolder(options.init_from).training_cases) if options.init_from else []
        write_identities(run.training_cases, [*inherited, *cache.labeled_identities])

    def _write_bundle(self, trainer: SemiSupervisedTrainer) -> None:
        if not trainer.tracker.is_done:
            return
        check_weights_finite(trainer)
        run = trainer.run_directory
        record = _create_record(trainer)
        description = (
            "The method is the user's own." if _is_custom_method(trainer.options) else trainer.options.description
        )
        dataset = trainer.sampler.cache.dataset
        write_inference_files(run, record, description, dataset.labels, dataset.channels)
        write_train_configs(run, record)
        write_text(run.model_card, format_model_card(run))
        tensorboard = trainer.get_handler(TensorBoardHandler)
        write_json(run.curves, tensorboard.curves if tensorboard else {})
        if trainer.validator.scores:
            write_json(run.get_scores_path("validation"), trainer.validator.scores)
        write_json(run.quality, _create_quality_reference(trainer).to_json())
        _write_excluded_cases(trainer)
        state = trainer.method.inference_network.state_dict()
        save_atomically({name: value.cpu().contiguous() for name, value in state.items()}, run.model)
        trainer.sampler.store.checkpoint_versions = {}
        trainer.sampler.store.prune()
        if trainer.options.fold:  # The ensemble gets the report and the ONNX file.
            run.checkpoint.unlink(missing_ok=True)
        else:
            complete_run(run)
