"""Pair masks with images by their names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from data_prep.sources.names import MaskNaming, is_role_directory, normalize_name

_IMAGE_SUFFIX = re.compile(r"(_0000|[_ .-](image|img))$")


@dataclass
class Pairing:
    """The result of `pair_names`, as indices into its arguments.

    Attributes:
        masks_by_image: The masks of each image that has any.
        orphans: The masks that match no image.
        ambiguous: The candidate images of each mask that matches several.
        class_names: The class of each mask that holds one class of its image.
        frames: The index of the cine frame that a mask is named after.
    """

    masks_by_image: dict[int, list[int]] = field(default_factory=dict)
    orphans: list[int] = field(default_factory=list)
    ambiguous: dict[int, list[int]] = field(default_factory=dict)
    class_names: dict[int, str] = field(default_factory=dict)
    frames: dict[int, int] = field(default_factory=dict)

    def assign(self, candidates_by_mask: Mapping[int, Sequence[int]]) -> None:
        """Replace what is known of some masks.

        Args:
            candidates_by_mask: The images that each of them matches. A mask that matches none stays as it is.
        """
        matched = {mask: images for mask, images in candidates_by_mask.items() if images}
        self.orphans = [mask for mask in self.orphans if mask not in matched]
        self.ambiguous = {mask: images for mask, images in self.ambiguous.items() if mask not in matched}
        remaining = {image: [m for m in masks if m not in matched] for image, masks in self.masks_by_image.items()}
        self.masks_by_image = {image: masks for image, masks in remaining.items() if masks}
        for mask, images in matched.items():
            if len(images) == 1:
                self.masks_by_image.setdefault(images[0], []).append(mask)
            else:
                self.ambiguous[mask] = list(images)


def find_candidates(
    image_names: Sequence[str], names_by_mask: Mapping[int, str], naming: MaskNaming
) -> dict[int, list[int]]:
    """Return the images that masks match under other names, as `Pairing.assign` takes them.

    Args:
        image_names: Relative paths without extension.
        names_by_mask: The name to pair, by the mask's index.
        naming: The suffixes that mark a mask.
    """
    masks = list(names_by_mask)
    pairing = pair_names(image_names, list(names_by_mask.values()), naming)
    candidates = {masks[index]: [image] for image, indices in pairing.masks_by_image.items() for index in indices}
    return candidates | {masks[index]: images for index, images in pairing.ambiguous.items()}


def pair_names(image_names: Sequence[str], mask_names: Sequence[str], naming: MaskNaming) -> Pairing:
    """Return the images' masks, matched by the whole path or else by a unique base name.

    Args:
        image_names: Relative paths without extension.
        mask_names: The same for the masks.
        naming: The suffixes that mark a mask.
    """
    pairing = Pairing()
    if not mask_names:
        return pairing
    by_key: dict[str, list[int]] = {}
    by_short_key: dict[str, list[int]] = {}
    by_base_name: dict[str, list[int]] = {}
    by_directory: dict[str, list[int]] = {}
    for index, key in enumerate(map(_get_key, image_names)):
        by_key.setdefault(key, []).append(index)
        for variant in dict.fromkeys([key, _IMAGE_SUFFIX.sub("", key)]):
            by_short_key.setdefault(variant, []).append(index)
            by_base_name.setdefault(get_base_name(variant), []).append(index)
        by_directory.setdefault(_get_directory(key), []).append(index)

    mask_keys = list(map(_get_key, mask_names))
    # Where the mask directories mirror the image directories, a mask must not match an image in another one.
    is_mirrored = any("/" in key and _get_directory(key) in by_directory for key in mask_keys)
    for index, key in enumerate(mask_keys):
        bare_key = naming.remove_suffix(key)
        variants = [key] if bare_key is None else [key, bare_key]
        candidates = [table.get(variant) for variant in variants for table in (by_key, by_short_key)]
        if bare_key in (_get_directory(key), None) or "/" not in key:
            candidates.append(by_directory.get(variants[-1]))  # p1.nii or p1/seg.nii for p1/ct.nii
        if not is_mirrored or "/" not in key:
            candidates += [by_base_name.get(get_base_name(variant)) for variant in variants]
        matches = next(filter(None, candidates), None)
        if matches is None:
            pairing.orphans.append(index)
        elif len(matches) > 1:
            pairing.ambiguous[index] = matches
        else:
            pairing.masks_by_image.setdefault(matches[0], []).append(index)
    for indices in pairing.masks_by_image.values():
        indices[:] = [index for index in indices if naming.has_given_suffix(mask_names[index])] or indices
    return pairing


def get_base_name(name: str) -> str:
    """Return the last component of a name.

    Args:
        name: A relative POSIX path.
    """
    return name.rpartition("/")[2]


def find_unknown_suffixes(mask_names: Iterable[str], image_names: Iterable[str]) -> list[str | None]:
    """Return the text that follows an image's name in each mask's name, or None where there is none.

    Args:
        mask_names: The names of masks that match no image.
        image_names: The names of all images.
    """
    base_names = {_IMAGE_SUFFIX.sub("", get_base_name(normalize_name(name))) for name in image_names}

    def find_suffix(name: str) -> str | None:
        for length in range(len(name) - 1, 0, -1):
            if not name[length].isdigit() and normalize_name(name[:length]) in base_names:
                return name[length:]
        return None

    return [find_suffix(get_base_name(name)) for name in mask_names]


def format_suffix_hint(suffixes: Iterable[str | None]) -> str | None:
    """Return a sentence that suggests the most frequent suffix as `--mask-suffix`, or None if there is none.

    Args:
        suffixes: Results of `find_unknown_suffixes`.
    """
    for suffix, _ in Counter(filter(None, suffixes)).most_common(1):
        return f"If {suffix!r} marks masks, pass --mask-suffix={suffix}"
    return None


def get_case_directory(name: str) -> str:
    """Return the normalized directory of a name, without role directories such as `masks`.

    Args:
        name: A relative POSIX path.
    """
    return _get_directory(_get_key(name))


def _get_key(name: str) -> str:
    *directories, base_name = normalize_name(name).split("/")
    return "/".join([*(directory for directory in directories if not is_role_directory(directory)), base_name])


def _get_directory(key: str) -> str:
    return key.rpartition("/")[0]
