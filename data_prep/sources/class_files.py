"""Pair images with masks that hold one class each, as TotalSegmentator and Label Studio write them."""

import re
from collections import Counter
from collections.abc import Sequence

from data_prep.sources.names import MaskNaming, find_path_token, remove_token
from data_prep.sources.pairing import Pairing, find_candidates, get_base_name, get_case_directory, pair_names

# The names of slices and of readers.
_NOT_A_CLASS = re.compile(r"^[\W\d_]*$|\d{3}$|reader|rater|expert|annotator|observer|manual|consensus", re.IGNORECASE)


def pair_class_files(image_names: Sequence[str], mask_names: Sequence[str], naming: MaskNaming) -> Pairing:
    """Return the result of `pair_names`, extended by the masks that are named after a class.

    A class is a file in a directory that is named after the image, or any of `naming.class_names` in a mask's name.

    Args:
        image_names: Relative paths without extension.
        mask_names: The same for the masks.
        naming: The suffixes and class names that mark a mask.
    """
    pairing = pair_names(image_names, mask_names, naming)
    tokens = {index: find_path_token(name, naming.class_names) for index, name in enumerate(mask_names)}
    class_names = {index: token for index, token in tokens.items() if token}
    if len(set(class_names.values())) < 2:  # One class name may well be that of the whole study.
        class_names = {index: class_names[index] for index in pairing.orphans if index in class_names}
    case_names = {index: remove_token(mask_names[index], token) for index, token in class_names.items()}
    candidates = {
        index: images
        for index, images in find_candidates(image_names, case_names, naming).items()
        if not any(find_path_token(image_names[image], [class_names[index]]) for image in images)
    }
    pairing.assign(candidates)
    pairing.class_names = {index: class_names[index] for index in candidates}

    class_names = _name_directory_classes(mask_names, set(pairing.orphans), naming)
    case_names = {index: get_case_directory(mask_names[index]) for index in class_names}
    candidates = find_candidates(image_names, case_names, naming)
    pairing.assign(candidates)
    pairing.class_names |= {index: class_names[index] for index in candidates}
    return pairing


def _name_directory_classes(mask_names: Sequence[str], orphans: set[int], naming: MaskNaming) -> dict[int, str]:
    """Return the class of each orphan whose directory may hold one file per class."""
    if not orphans:
        return {}
    names_by_directory: dict[str, dict[int, str]] = {}
    for index, name in enumerate(mask_names):
        if case_name := get_base_name(get_case_directory(name)):
            directory, _, base_name = name.rpartition("/")
            bare_name = base_name[: len(naming.remove_suffix(base_name) or base_name)]
            names_by_directory.setdefault(directory, {})[index] = remove_token(bare_name, case_name)
    counts = Counter(name for names in names_by_directory.values() for name in names.values())
    # What lies beside a complete mask is an image or another case, and so is a file of that name elsewhere.
    other_names = {name for names in names_by_directory.values() if names.keys() - orphans for name in names.values()}
    class_names: dict[int, str] = {}
    for names in names_by_directory.values():
        # Names that differ only by a number are instances, slices or readers.
        are_distinct = len({re.sub(r"\d", "", name) for name in names.values()}) > 1
        is_recurring = len(names) == 1 and all(counts[name] > 1 for name in names.values())
        are_classes = other_names.isdisjoint(names.values()) and not any(map(_NOT_A_CLASS.search, names.values()))
        if are_classes and (are_distinct or is_recurring):
            class_names |= names
    return class_names
