"""Pair the predictions of `score` with their ground truth."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_prep.errors import InputError, raise_if_errors
from data_prep.io.extensions import NIFTI, get_extension, get_stem
from data_prep.io.reader import read_image
from data_prep.labels.mask_source import ClassFiles, MaskFrame, MaskSource
from data_prep.labels.stored import is_one_hot
from data_prep.labels.writer import PROBABILITIES_SUFFIX, SEG_SUFFIX, SLICER_SUFFIX
from data_prep.sources.annotations import list_annotations, name_label_studio_masks, pair_annotations
from data_prep.sources.discovery import validate_paths_exist
from data_prep.sources.frames import distribute_masks, format_frame_name, list_series_frames
from data_prep.sources.inventory import InputFile, Inventory, create_inventory, get_names, partition_by_name
from data_prep.sources.mask_matching import MaskMatches, combine_class_files, match_masks
from data_prep.sources.names import MaskNaming, find_path_token, get_unique_names, remove_token
from data_prep.sources.pairing import find_unknown_suffixes, format_suffix_hint, pair_names


@dataclass(frozen=True)
class MaskPair:
    """One case to score.

    Attributes:
        name: The prediction's unique name.
        prediction: The predicted mask.
        ground_truth: The true mask.
        image: The DICOM series, if it lies among the true masks.
        cine_name: The name of the cine, if the case is one of its frames.
    """

    name: str
    prediction: MaskSource
    ground_truth: MaskSource
    image: Path | None = None
    cine_name: str | None = None


@dataclass
class MaskPairing:
    """The result of `pair_masks`.

    Attributes:
        pairs: The cases that can be scored.
        unpaired: An error message for each prediction or true mask that lacks its counterpart, by name.
        ambiguous: An error message for each prediction whose true mask is ambiguous, by name.
    """

    pairs: list[MaskPair] = field(default_factory=list)
    unpaired: dict[str, str] = field(default_factory=dict)
    ambiguous: dict[str, str] = field(default_factory=dict)


def pair_masks(predictions: Path, truths: Path, naming: MaskNaming | None = None) -> MaskPairing:
    """Return the predictions, paired with their true masks by name or by DICOM references.

    Args:
        predictions: A mask file or a directory. A file selects one case of `truths`.
        truths: A mask file, or a directory that may also hold the images. A file selects one case of `predictions`.
        naming: The suffixes and class names that mark a true mask.
    """
    validate_paths_exist((predictions, truths))
    naming = naming or MaskNaming()
    inventory, annotations = _list_masks(truths)
    result = MaskPairing()
    if predictions.is_file() and truths.is_file() and len(annotations) < 2:
        prediction = InputFile(get_stem(predictions), predictions)
        _add_pairs(result, prediction, [*annotations, *inventory.files][:1], _count_frames(predictions))
        return result
    predicted = _list_predictions(predictions, inventory.series, naming)
    frame_counts = {index: count for index, file in enumerate(predicted) if (count := _count_frames(file.path))}
    matches = match_masks(predicted, inventory.files, annotations, naming, frame_counts)
    unmarked, marked = partition_by_name(inventory.files, naming)
    marked_paths = {file.path for file in marked}
    suffix_hint = format_suffix_hint(find_unknown_suffixes(get_names(matches.orphans), get_names(predicted))) or ""
    ambiguous_indices = {index for indices in matches.ambiguous.values() for index in indices}

    has_unmarked_masks = False
    names = get_unique_names(get_names(predicted), [file.path for file in predicted])
    for index, (name, file) in enumerate(zip(names, predicted, strict=True)):
        files = matches.masks.get(index, [])
        # Where the true masks lie beside their images, the file with the prediction's own name is the image.
        masks = [mask for mask in files if mask.path in marked_paths or mask.mask] or matches.annotations.get(index)
        has_unmarked_masks |= bool(files and not masks)
        if masks := masks or files:
            _add_pairs(result, replace(file, name=name), masks, frame_counts.get(index, 0))
        elif index in ambiguous_indices:
            result.ambiguous[name] = (
                f"{file.path}: another prediction matches the same true mask. Use the same subdirectories for both."
            )
        elif truths.is_dir():
            result.unpaired[name] = f"{file.path}: has no true mask in {truths}. {suffix_hint}".rstrip()
    if not (result.pairs or result.ambiguous or result.unpaired):
        raise InputError(f"{truths}: has no prediction in {predictions}. {suffix_hint}".rstrip())

    if predictions.is_dir():
        mask_paths = marked_paths | {file.path for file in annotations}
        if has_unmarked_masks:
            # The true masks need no mark, so every file is one unless it is the image of a marked mask.
            image_indices = pair_names(get_names(unmarked), get_names(marked), naming).masks_by_image
            mask_paths |= {file.path for index, file in enumerate(unmarked) if index not in image_indices}
        for file in _list_unpredicted_masks(matches, mask_paths):
            result.unpaired[file.name] = f"{file.source}: has no prediction in {predictions}."
    return result


def _list_unpredicted_masks(matches: MaskMatches, mask_paths: set[Path]) -> list[InputFile]:
    paired_indices = {*matches.masks, *matches.annotations}
    files = matches.orphans + [file for file, indices in matches.ambiguous.items() if set(indices) <= paired_indices]
    sources = [mask.mask for masks in matches.masks.values() for mask in masks]
    class_names = list({name for source in sources if isinstance(source, ClassFiles) for name, _ in source.files})
    return [
        file for file in files if file.path in mask_paths or file.class_name or find_path_token(file.name, class_names)
    ]


def _add_pairs(result: MaskPairing, prediction: InputFile, masks: Sequence[InputFile], frame_count: int) -> None:
    """Add a prediction's pair, or one for each frame of a cine that has a true mask."""
    name = prediction.name
    image = prediction.series.source if prediction.series else None
    frames = list_series_frames(prediction) if frame_count else []
    if len(frames) != frame_count:
        frames = [frozenset()] * frame_count
    try:
        masks_by_frame = distribute_masks(prediction, frames, masks) if frame_count else [masks]
    except InputError as error:
        result.ambiguous[name] = str(error)
        return
    for index, frame_masks in enumerate(masks_by_frame):
        if len(frame_masks) > 1:
            paths = " and ".join(str(mask.source) for mask in frame_masks)
            result.ambiguous[name] = (
                f"{prediction.path}: has several true masks, {paths}. Select one with --mask-suffix."
            )
        elif frame_masks and frame_count:
            frame = MaskFrame(prediction.path, index)
            result.pairs.append(MaskPair(format_frame_name(name, index), frame, frame_masks[0].source, cine_name=name))
        elif frame_masks:
            result.pairs.append(MaskPair(name, prediction.source, frame_masks[0].source, image))


def _count_frames(path: Path) -> int:
    """Return the number of frames if a prediction is that of a cine, and otherwise 0."""
    if get_extension(path) in NIFTI:
        from data_prep.io.nifti import read_channel_count

        with suppress(InputError):  # Scoring the file reports it.
            if read_channel_count(path) > 1:
                array = read_image(path).array
                return 0 if array.any() and is_one_hot(array) else len(array)
    return 0


def _list_masks(path: Path) -> tuple[Inventory, list[InputFile]]:
    """Return the contents of a directory or a file, and the annotations among them."""
    file = InputFile(get_stem(path), path)
    inventory = create_inventory(path) if path.is_dir() else Inventory(other_files=[replace(file, name=path.stem)])
    annotations = list_annotations(inventory.other_files)
    raise_if_errors(list(annotations.errors.values()))
    if path.is_file() and not annotations.masks:
        inventory.files = [file]
    inventory.files = name_label_studio_masks(inventory.files, inventory.other_files)
    if not inventory.files and not annotations.masks:
        raise InputError(f"{path}: holds no masks. Use PNG, TIFF, NIfTI, MHA, NRRD, DICOM SEG, RTSTRUCT or JSON.")
    return inventory, annotations.masks


def _list_predictions(path: Path, all_series: Sequence[InputFile], naming: MaskNaming) -> list[InputFile]:
    """Return one file per prediction, with the references of its DICOM annotation and with its series."""
    inventory, annotations = _list_masks(path)
    files = [file for file in inventory.files if not file.name.endswith(PROBABILITIES_SUFFIX)]
    plain_names = {file.name for file in files if get_extension(file.path) != SLICER_SUFFIX}
    files = [file for file in files if file.name not in plain_names or get_extension(file.path) != SLICER_SUFFIX]
    files = _combine_predicted_classes(files, naming) if path.is_dir() else files
    # Of a prediction's DICOM files, the segmentation is exact and the structure set is not.
    by_name = {file.name: file for file in sorted(annotations, key=lambda file: file.path.name.endswith(SEG_SUFFIX))}
    files = [
        replace(file, references=by_name[file.name].references) if file.name in by_name else file for file in files
    ]
    listed_names = set(get_names(files))
    files += [file for name, file in by_name.items() if name not in listed_names]
    for series_index, indices in pair_annotations(all_series, files, naming).masks_by_image.items():
        for index in indices:
            files[index] = replace(files[index], series=all_series[series_index].series)
    return files


def _combine_predicted_classes(files: list[InputFile], naming: MaskNaming) -> list[InputFile]:
    """Return one prediction per case if some case has a file for each of several of the given classes."""
    cases: dict[str, list[InputFile]] = {}
    other_files = []
    for file in files:
        if class_name := find_path_token(file.name, naming.class_names):
            name = remove_token(file.name, class_name) or file.path.parent.name
            cases.setdefault(name, []).append(replace(file, name=name, class_name=class_name))
        else:
            other_files.append(file)
    if all(len(members) == 1 for members in cases.values()):
        return files
    return other_files + [mask for members in cases.values() for mask in combine_class_files(members)]
