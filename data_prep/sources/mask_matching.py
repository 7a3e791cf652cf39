"""Find the masks of each image, in whatever layout and format. `prepare` and `score` share it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from data_prep.labels.mask_source import ClassFiles
from data_prep.sources.annotations import pair_annotations
from data_prep.sources.class_files import pair_class_files
from data_prep.sources.frames import FRAME_SUFFIX
from data_prep.sources.inventory import InputFile, get_names
from data_prep.sources.names import MaskNaming, normalize_name
from data_prep.sources.pairing import Pairing, get_base_name


@dataclass
class MaskMatches:
    """The result of `match_masks`. Images are given by index.

    Attributes:
        masks: The mask files of each image that has any. The files of its classes count as one mask.
        annotations: The same for the DICOM and polygon annotations.
        orphans: The masks and annotations that match no image.
        ambiguous: The candidate images of each that matches several.
    """

    masks: dict[int, list[InputFile]] = field(default_factory=dict)
    annotations: dict[int, list[InputFile]] = field(default_factory=dict)
    orphans: list[InputFile] = field(default_factory=list)
    ambiguous: dict[InputFile, list[int]] = field(default_factory=dict)


def match_masks(
    images: Sequence[InputFile],
    masks: Sequence[InputFile],
    annotations: Sequence[InputFile],
    naming: MaskNaming,
    cine_indices: Collection[int] = (),
) -> MaskMatches:
    """Return the masks of each image.

    Args:
        images: Images or predictions.
        masks: Mask files.
        annotations: The `masks` of `list_annotations`.
        naming: The suffixes and class names that mark a mask.
        cine_indices: The images whose single frames may have masks.
    """

    def pair_files(files: Sequence[InputFile]) -> Pairing:
        pairing = pair_class_files(get_names(images), get_names(files), naming)
        pairing.assign(_find_patient_images(images, {index: files[index].name for index in pairing.orphans}, naming))
        return pairing

    matches = MaskMatches()
    for files, pair, result in (
        (masks, pair_files, matches.masks),
        (annotations, lambda files: pair_annotations(images, files, naming), matches.annotations),
    ):
        pairing = pair(files)
        if cine_indices:
            _pair_frames(pairing, files, pair, cine_indices)
        for image_index, indices in pairing.masks_by_image.items():
            named_files = [
                replace(
                    files[index],
                    class_name=files[index].class_name or pairing.class_names.get(index, ""),
                    frame=pairing.frames.get(index),
                )
                for index in indices
            ]
            result[image_index] = combine_class_files(named_files)
        matches.orphans += [files[index] for index in pairing.orphans]
        matches.ambiguous |= {files[index]: candidates for index, candidates in pairing.ambiguous.items()}
    return matches


def combine_class_files(masks: Sequence[InputFile]) -> list[InputFile]:
    """Return the masks of one image, with those that have a `class_name` as one per frame and reader.

    Args:
        masks: The mask files.
    """
    groups: dict[tuple[int | None, str], list[InputFile]] = {}
    for mask in masks:
        if mask.class_name:
            groups.setdefault((mask.frame, mask.reader), []).append(mask)
    combined = [
        replace(files[0], mask=ClassFiles(tuple((file.class_name, file.path) for file in files)))
        for files in groups.values()
    ]
    return [mask for mask in masks if not mask.class_name] + combined


def _find_patient_images(
    images: Sequence[InputFile], mask_names: dict[int, str], naming: MaskNaming
) -> dict[int, list[int]]:
    """Return the DICOM series of the patient after whom each mask is named."""
    images_by_patient: dict[str, list[int]] = {}
    for index, image in enumerate(images):
        if image.series and image.series.patient:
            images_by_patient.setdefault(normalize_name(image.series.patient), []).append(index)
    stems = {index: get_base_name(name) for index, name in mask_names.items()}
    return {
        index: images_by_patient.get(naming.remove_suffix(stem) or normalize_name(stem), [])
        for index, stem in stems.items()
    }


def _pair_frames(
    pairing: Pairing,
    files: Sequence[InputFile],
    pair: Callable[[Sequence[InputFile]], Pairing],
    cine_indices: Collection[int],
) -> None:
    """Add to `pairing` the masks that match a cine without the frame in their name."""
    numbers = {index: int(match[1]) for index, file in enumerate(files) if (match := FRAME_SUFFIX.search(file.name))}
    indices = list(numbers)
    frame_pairing = pair([replace(files[index], name=FRAME_SUFFIX.sub("", files[index].name)) for index in indices])
    candidates = {}
    for image_index in frame_pairing.masks_by_image.keys() & set(cine_indices):
        for position in frame_pairing.masks_by_image[image_index]:
            index = indices[position]
            candidates[index] = [image_index]
            pairing.frames[index] = numbers[index] - 1
            pairing.class_names[index] = frame_pairing.class_names.get(position, "")
    pairing.assign(candidates)
