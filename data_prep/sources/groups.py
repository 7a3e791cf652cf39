"""Find the patient or video of each case in its name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from data_prep.errors import InputError, format_name_list
from data_prep.source_dataset import SourceCase
from data_prep.sources.names import compile_pattern, get_directory_split, is_role_directory, normalize_name
from data_prep.sources.pairing import get_base_name

# With fewer distinct numbers than this, the numbers may be classes, sites or years.
_MIN_NUMBERED_GROUPS = 5

_NUMBER = r"[ _-]?(?:(?:id|no|nr)[ _-]?)?\d+"
_PATIENT_ID = re.compile(
    rf"(?<![a-z0-9])(?:patient|pat|pt|subject|subj|sub|participant|case|mouse|rat)(?:{_NUMBER}|[_-][a-z]{{1,4}}\d+)",
    re.IGNORECASE,
)
# These identify a group only where no enclosing directory does.
_SCAN_ID = re.compile(rf"(?<![a-z0-9])(?:p|id|video|vid|sequence|seq|clip|slide|volume|vol|scan|exam){_NUMBER}")
_SLICE_NAME = re.compile(r"(.*?)[ _.-]*(?<![a-z])(slice|frame|tile|patch|crop|(?<!\d)z)[ _-]?\d")
# An identifier followed by an index or a view, as in 017_2, 017_left, a_2024_017_2 and 017L.
_IDENTIFIER_PATTERNS = (r"([^/]*?\d)[ _.-][^/]+$", r"([^/]*\d)[ _.-][^/]+$", r"([^/]*\d)[lr]$")
# Classes, sites and batches: sets of many patients.
_COLLECTION = re.compile(
    r"(site|cent(er|re)|hospital|clinic|institution|vendor|scanner|device|camera|cohort|dataset|batch|fold|part|set"
    r"|class|grade|stage|type)([ _-].*|\d+|[a-z])?"
    r"|((non|no|un|ab)[ _-]?)?(benign|malignant|normal|healthy|diseased?|positive|negative|pos|neg|control|case|patient"
    r"|tumou?r|cancer|lesion|polyp|labell?ed|annotated)s?|data|raw|extra|new|old|other|internal|external"
)


@dataclass(frozen=True)
class InferredGroup:
    """A group that a case's name suggests.

    Attributes:
        name: The group's name.
        confirming_pattern: None if the name shows a patient or video. Otherwise it may as well be a class or site,
            and this is the `--group-pattern` that selects it.
    """

    name: str
    confirming_pattern: str | None = None


def assign_groups_by_pattern(cases: Sequence[SourceCase], pattern: str) -> None:
    """Set the group of each case whose name matches. Any other case must have a group already.

    Args:
        cases: The cases to modify.
        pattern: The value of `--group-pattern`. Its first capture group counts, if it has one.
    """
    expression = compile_pattern("--group-pattern", pattern)
    unmatched_names = []
    spellings: dict[str, str] = {}
    for case in cases:
        match = expression.search(case.name)
        if group := match and match[1 if expression.groups else 0]:
            case.group = spellings.setdefault(normalize_name(group), group)
        elif case.group is None:
            unmatched_names.append(case.name)
    if unmatched_names:
        raise InputError(
            f"--group-pattern {pattern}: finds no group in {format_name_list(unmatched_names, limit=20)}. "
            "Widen the pattern, or give the groups in a --table."
        )


def infer_groups(cases: Sequence[SourceCase]) -> list[InferredGroup | None]:
    """Return the group that each case's name suggests, or None if it shares none with another case.

    A patient ID anywhere in the name comes first, then a directory, then the file name.

    Args:
        cases: The cases, with the split that the source gives them.
    """
    groups: dict[int, InferredGroup] = {}
    for find_groups in (_find_patient_ids, _find_directories, _find_scan_ids, _find_volumes, _find_identifiers):
        groups |= find_groups({index: case for index, case in enumerate(cases) if index not in groups})
    # Numbering may restart in each split: train/case1 and test/case1 alone are not one patient.
    members = {(group.name, _remove_role_directories(cases[index].name)) for index, group in groups.items()}
    sizes = Counter(name for name, _ in members)
    shared_groups = {index: group for index, group in groups.items() if sizes[group.name] > 1}
    return [shared_groups.get(index) for index in range(len(cases))]


def _find_patient_ids(cases: dict[int, SourceCase]) -> dict[int, InferredGroup]:
    matches = {index: match for index, case in cases.items() if (match := _PATIENT_ID.search(case.name))}
    groups = _unify_spellings({index: match[0] for index, match in matches.items()})
    # In case_2024_001, case_2024_002 and so on, the constant number is not the patient's.
    has_more_digits = all(re.match(r"[ _.-]\d", match.string[match.end() :]) for match in matches.values())
    return {} if has_more_digits and len(set(groups.values())) == 1 else groups


def _find_directories(cases: dict[int, SourceCase]) -> dict[int, InferredGroup]:
    directories = {index: normalize_name(case.name).split("/")[:-1] for index, case in cases.items()}
    depths = {
        index: [depth for depth, name in enumerate(names) if not _is_collection(name)]
        for index, names in directories.items()
    }
    # A directory that encloses all others distinguishes nothing.
    name_sets = [{directories[index][depth] for depth in depths[index]} for index in cases if depths[index]]
    shared_names = set.intersection(*name_sets) if name_sets else set()
    members: dict[str, dict[int, int]] = {}
    for index, names in directories.items():
        depth = next((depth for depth in depths[index] if names[depth] not in shared_names), None)
        if depth is not None:
            members.setdefault(names[depth], {})[index] = depth

    groups: dict[int, InferredGroup] = {}
    for directory, member_depths in members.items():
        member_cases = [cases[index] for index in member_depths]
        is_numbered = len(members) >= _MIN_NUMBERED_GROUPS and any(map(str.isdigit, directory))
        is_certain = is_numbered or bool(_SCAN_ID.match(directory)) or _are_slices_of_one_scan(member_cases)
        # A directory that occurs in several of the source's own splits is a class or site.
        if is_certain or len({case.split for case in member_cases} - {None, "unlabeled"}) < 2:
            first_index, first_depth = next(iter(member_depths.items()))
            name = cases[first_index].name.split("/")[first_depth]
            pattern = None if is_certain else f"^{'[^/]+/' * first_depth}[^/]+"
            groups |= dict.fromkeys(member_depths, InferredGroup(name, pattern))
    return groups


def _find_scan_ids(cases: dict[int, SourceCase]) -> dict[int, InferredGroup]:
    matches = {index: _SCAN_ID.search(_get_file_name(case)) for index, case in cases.items()}
    groups = _unify_spellings({index: match[0] for index, match in matches.items() if match})
    return groups if len(set(groups.values())) > 1 else {}


def _find_volumes(cases: dict[int, SourceCase]) -> dict[int, InferredGroup]:
    matches = {index: _SLICE_NAME.match(_get_file_name(case)) for index, case in cases.items()}
    prefixes = {index: match[1] for index, match in matches.items() if match and match[1]}
    groups = {index: InferredGroup(prefix) for index, prefix in prefixes.items() if not _is_collection(prefix)}
    return groups if len(set(groups.values())) > 1 else {}


def _find_identifiers(cases: dict[int, SourceCase]) -> dict[int, InferredGroup]:
    for pattern in _IDENTIFIER_PATTERNS:
        matches = {index: re.match(pattern, _get_file_name(case)) for index, case in cases.items()}
        fields = {
            index: (match[1], match.string[match.end(1) :])
            for index, match in matches.items()
            if match and not _is_collection(match[1])
        }
        identifier_count = len({identifier for identifier, _ in fields.values()})
        # The rest of the name is an index or a view if it recurs with other identifiers.
        remainder_counts = Counter(remainder for _, remainder in set(fields.values()))
        recurring_count = sum(remainder_counts[remainder] > 1 for _, remainder in fields.values())
        if identifier_count < len(fields) and recurring_count > len(cases) / 2:
            confirming_pattern = None if identifier_count >= _MIN_NUMBERED_GROUPS else pattern
            return {index: InferredGroup(identifier, confirming_pattern) for index, (identifier, _) in fields.items()}
    return {}


def _unify_spellings(identifiers: dict[int, str]) -> dict[int, InferredGroup]:
    """Return one group for `Patient_07` and `patient7`."""
    groups_by_key: dict[str, InferredGroup] = {}
    groups = {}
    for index, identifier in identifiers.items():
        key = re.sub(r"[ _-]|(?<!\d)0+(?=\d)", "", identifier.casefold())
        groups[index] = groups_by_key.setdefault(key, InferredGroup(identifier))
    return groups


def _are_slices_of_one_scan(cases: Sequence[SourceCase]) -> bool:
    matches = [_SLICE_NAME.match(_get_file_name(case)) for case in cases]
    prefixes = {match[1] if match and match[2] in ("slice", "frame", "z") else None for match in matches}
    return len(prefixes) == 1 and None not in prefixes


def _is_collection(name: str) -> bool:
    return bool(is_role_directory(name) or get_directory_split(name) or _COLLECTION.fullmatch(name))


def _get_file_name(case: SourceCase) -> str:
    return normalize_name(get_base_name(case.name))


def _remove_role_directories(name: str) -> tuple[str, ...]:
    parts = normalize_name(name).split("/")
    return tuple(part for part in parts if not is_role_directory(part) and not get_directory_split(part))
