"""Picks the slices or cases to label next."""

import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from data_prep.dataset.manifest import Case, Dataset, is_prepared
from data_prep.errors import InputError, raise_if_errors
from data_prep.io.orientation import Layout
from data_prep.parallel import map_collecting_errors
from data_prep.rounds import Round
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.files import get_unique_path, require_empty_directory
from monai_ssl.reports.table import write_csv
from monai_ssl.selection.candidates import Candidate, compute_features, list_candidates
from monai_ssl.selection.coverage import select_representatives
from monai_ssl.selection.drafts import PAGE, Draft, write_draft, write_round_page

if TYPE_CHECKING:
    from monai_ssl.workflows.model import Model

# File systems take their timestamps from a coarser clock, and some round them to two seconds.
TIMESTAMP_MARGIN_NS = 2 * 10**9


class Suggestion(TypedDict):
    """A case to label.

    Attributes:
        uncertainty: The model's, from 0 to 1, over the picked part. None without a run.
        rank: The position among the suggestions, from 1.
        image: The scan to open.
        draft: The mask to correct: the model's prediction for the picked part, or empty without a run.
        axis: The array axis that `slices` are taken along, or None if the whole case is picked.
        slices: The indices of the slices to label, from 0.
    """

    case: str
    group: str
    uncertainty: float | None
    rank: int
    image: Path
    draft: Path
    axis: int | None
    slices: list[int]


def _list_candidates(cases: Sequence[Case], by_slice: bool, layouts: dict[str, Layout]) -> list[Candidate]:
    results, errors = map_collecting_errors(lambda case: list_candidates(case, by_slice, layouts.get(case.name)), cases)
    raise_if_errors(errors)
    return [candidate for candidates in results for candidate in candidates]


def _score_candidates(model: "Model", cases: Sequence[Case], by_slice: bool) -> tuple[list[Candidate], np.ndarray]:
    """Return the candidates of `cases` in the orientation of `model`, and its uncertainty about each."""
    from monai_ssl.selection.uncertainty import compute_uncertainty, measure_slices
    from monai_ssl.transforms import Grid

    grid = Grid(**vars(model.run.read_record().plan.grid))
    statistics = dict(zip((case.name for case in cases), measure_slices(model.pipeline, grid, cases), strict=True))
    candidates = _list_candidates(cases, by_slice, {name: slices.layout for name, slices in statistics.items()})
    rows = []
    for candidate in candidates:
        slices = statistics[candidate.case.name]
        planes = slice(None) if candidate.plane_index is None else candidate.plane_index
        rows.append((slices.foreground[planes].sum(), slices.expected_errors[planes].sum()))
    return candidates, compute_uncertainty(*np.array(rows).T)


def _format_commands(dataset: Dataset, directory: Path, model: "Model | None") -> list[str]:
    data = shlex.quote(str(dataset.directory))
    train_options = ["--out", "run"]
    if model:
        train_options = ["--out", str(get_unique_path(model.run.path)), "--init-from", str(model.run.path)]
    return [
        f"monai-ssl prepare folder SCANS [--masks MASKS] --out {data} --corrections {shlex.quote(str(directory))}",
        f"monai-ssl train {data} {shlex.join(train_options)}",
    ]


def _write_round(dataset: Dataset, picks: Sequence[Candidate], directory: Path, model: "Model | None") -> list[Draft]:
    created_ns = time.time_ns() - TIMESTAMP_MARGIN_NS
    picks_by_case: dict[Case, list[Candidate]] = {}
    for pick in picks:
        picks_by_case.setdefault(pick.case, []).append(pick)
    predict = (lambda scan: model.pipeline({"image": scan})["pred"][0]) if model else None
    drafts = []
    for case, case_picks in picks_by_case.items():
        plane_indices = [pick.plane_index for pick in case_picks if pick.plane_index is not None]
        drafts.append(write_draft(case, case_picks[0].layout, plane_indices, dataset.labels, directory, predict))
    labeling_round = Round(created_ns, {draft.case.name: draft.pick for draft in drafts})
    labeling_round.write(directory)
    # With this copy, `prepare` also recognizes a draft that is moved among the masks.
    if os.access(dataset.directory, os.W_OK):
        labeling_round.write(dataset.directory / labeling_round.relative_directory)
    commands = _format_commands(dataset, directory, model)
    write_round_page(directory, drafts, dataset.labels, commands)
    print(f"Label what {directory / PAGE} shows, then run:", *commands, sep="\n  ", file=sys.stderr)
    return drafts


def _average_by_case(candidates: Sequence[Candidate], values: np.ndarray, indices: Sequence[int]) -> dict[Case, float]:
    values_by_case: dict[Case, list[float]] = {}
    for index in indices:
        values_by_case.setdefault(candidates[index].case, []).append(values[index])
    return {case: round(float(np.mean(case_values)), 4) for case, case_values in values_by_case.items()}


@unwrap_input_errors()
def suggest(
    run: str | Path,
    data: str | Path | None = None,
    count: int = 5,
    out: str | Path | None = None,
    device: str | None = None,
    *,
    slices: int | None = None,
) -> list[Suggestion]:
    """Pick what to label, for diversity over patients, depth and appearance, and with a run also for uncertainty.

    It writes a draft for each picked case, a page that shows what to draw, and suggestions.csv, which lists every case.

    Args:
        run: A finished run, or before there is one, a prepared dataset.
        data: With a run, the dataset. The default is the one that it was trained on.
        count: The number of whole images or volumes to pick.
        out: A new or empty directory. The default is a new one in the dataset, or in the run's private/.
        device: The run's device. The default is CUDA if it is available.
        slices: The number of slices to pick instead. A 2D image counts as one slice.

    Returns:
        The picked cases, in order.
    """
    pick_count = count if slices is None else slices
    if pick_count < 1:
        raise InputError(f"--count and --slices must be at least 1, not {pick_count}.")
    model = None
    if is_prepared(Path(run)):
        dataset = Dataset.open(data or run)
    else:
        from monai_ssl.workflows.evaluate import open_matching_dataset
        from monai_ssl.workflows.model import Model

        model = Model(run, device)
        dataset = open_matching_dataset(model.run, data)
    # Never an earlier call's directory: its drafts may have been corrected since.
    default_directory = (model.run.private if model else dataset.directory) / "suggestions"
    directory = require_empty_directory(out or get_unique_path(default_directory)).absolute()

    cases = dataset.get_cases("training") + dataset.get_cases("unlabeled")
    if all(case.label and not case.is_partial for case in cases):
        raise InputError(f"{dataset.directory} has no unlabeled cases. Add images without masks and prepare it again.")
    if model:
        candidates, weights = _score_candidates(model, cases, by_slice=slices is not None)
    else:
        candidates = _list_candidates(cases, slices is not None, {})
        weights = np.ones(len(candidates))
    is_labeled = np.array([candidate.is_labeled for candidate in candidates])
    if is_labeled.all():
        raise InputError(
            f"Every case of {dataset.directory} is mostly labeled. Add images without masks, or pick --slices."
        )
    groups = [candidate.case.group for candidate in candidates]
    depths = np.array([candidate.depth for candidate in candidates])
    indices = select_representatives(compute_features(candidates), weights, groups, depths, is_labeled, pick_count)
    drafts = _write_round(dataset, [candidates[index] for index in indices], directory, model)

    picked_uncertainty = _average_by_case(candidates, weights, indices)
    suggestions = [
        Suggestion(
            case=draft.case.name,
            group=draft.case.group,
            uncertainty=picked_uncertainty[draft.case] if model else None,
            rank=rank,
            image=draft.case.image,
            draft=draft.path,
            axis=draft.pick.axis,
            slices=draft.pick.slices,
        )
        for rank, draft in enumerate(drafts, 1)
    ]
    pool_uncertainty = _average_by_case(candidates, weights, np.flatnonzero(~is_labeled).tolist())
    other_rows = [
        {"case": case.name, "group": case.group, "uncertainty": uncertainty if model else None}
        for case, uncertainty in sorted(pool_uncertainty.items(), key=lambda item: -item[1])
        if case not in picked_uncertainty
    ]
    write_csv(directory / "suggestions.csv", [*suggestions, *other_rows])
    return suggestions
