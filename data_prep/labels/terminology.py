"""The color and the coded concept of each class, for DICOM and 3D Slicer."""

import colorsys
import csv
import io
import re
from dataclasses import replace
from pathlib import Path

from data_prep.errors import InputError
from data_prep.io.segment import Concept, SegmentDescription
from data_prep.io.text import read_csv_text
from data_prep.labels.label_map import Labels

_SNOMED_CT = "SCT"
_TISSUE = Concept("85756007", _SNOMED_CT, "Tissue")
_ANATOMY = Concept("91723000", _SNOMED_CT, "Anatomical Structure")
_ABNORMALITY = Concept("49755003", _SNOMED_CT, "Morphologically Abnormal Structure")
_LEFT = Concept("7771000", _SNOMED_CT, "Left")
_RIGHT = Concept("24028007", _SNOMED_CT, "Right")
_SIDES = {"left": _LEFT, "l": _LEFT, "lt": _LEFT, "right": _RIGHT, "r": _RIGHT, "rt": _RIGHT}

# The SNOMED CT code of each code meaning, followed by its other class names.
_CODES = {
    _ANATOMY: {
        "Adrenal gland": ("23451007", "adrenal"),
        "Aorta": ("15825003",),
        "Artery": ("51114001",),
        "Bladder": ("89837001", "urinary bladder"),
        "Blood Vessel": ("59820001", "vessel", "vessels"),
        "Bone": ("272673000",),
        "Brain": ("12738006",),
        "Brain Stem": ("119238007",),
        "Breast": ("76752008",),
        "Colon": ("71854001",),
        "Duodenum": ("38848004",),
        "Esophagus": ("32849002", "oesophagus"),
        "Femur": ("71341001",),
        "Gallbladder": ("28231008",),
        "Heart": ("80891009",),
        "Hippocampus": ("5366008",),
        "Inferior vena cava": ("64131007", "ivc"),
        "Kidney": ("64033007", "kidneys"),
        "Left atrium": ("82471001", "la"),
        "Left ventricle": ("87878005", "lv"),
        "Liver": ("10200004",),
        "Lung": ("39607008", "lungs"),
        "Mandible": ("91609006",),
        "Muscle": ("71616004",),
        "Myocardium": ("74281007", "myo"),
        "Pancreas": ("15776009",),
        "Parotid gland": ("45289007", "parotid"),
        "Portal vein": ("32764006",),
        "Prostate": ("41216001",),
        "Rectum": ("34402009",),
        "Right atrium": ("73829009", "ra"),
        "Right ventricle": ("53085002", "rv"),
        "Spinal cord": ("2748008",),
        "Spleen": ("78961009",),
        "Stomach": ("69695003",),
        "Thyroid": ("69748006", "thyroid gland"),
        "Trachea": ("44567001",),
        "Uterus": ("35039007",),
        "Vein": ("29092000",),
        "Vertebra": ("51282000",),
    },
    _ABNORMALITY: {
        "Cyst": ("367643001",),
        "Edema": ("79654002", "oedema"),
        "Lesion": ("52988006",),
        "Mass": ("4147007",),
        "Necrosis": ("6574001",),
        "Neoplasm": ("108369006", "tumor", "tumour"),
        "Nodule": ("27925004",),
        "Polyp": ("41329004",),
    },
}
CONCEPTS_BY_NAME = {
    name.casefold().replace(" ", ""): (category, Concept(code, _SNOMED_CT, meaning))
    for category, rows in _CODES.items()
    for meaning, (code, *synonyms) in rows.items()
    for name in (meaning, *synonyms)
}
_CATEGORIES = {"anatomy": _ANATOMY, "abnormality": _ABNORMALITY, "tissue": _TISSUE}
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def describe_segments(labels: Labels, terminology: str | Path | None = None) -> tuple[SegmentDescription, ...]:
    """Return the description of each foreground class. A name that is not common anatomy is coded as tissue.

    Args:
        labels: The classes. If their values are colors, those are the display colors.
        terminology: A CSV file whose columns `color`, `code`, `scheme`, `meaning` and `category` override the
            description of the class in the column `name`.
    """
    segments = {}
    for index, (name, value) in enumerate(zip(labels.names[1:], labels.values[1:], strict=True)):
        color = value if isinstance(value, tuple) else _create_color(index)
        segments[name] = SegmentDescription(name, color, *_find_concepts(name))
    if terminology is not None:
        names = {name.casefold(): name for name in segments}
        for row in _read_rows(Path(str(terminology))):
            location = f"--terminology {terminology}: {row.get('name', '')!r}"
            if (name := names.get(row.get("name", "").casefold(), "")) not in segments:
                raise InputError(f"{location} in the column `name` is none of the classes {', '.join(segments)}.")
            segments[name] = _apply_row(segments[name], row, location)
    return tuple(segments.values())


def _create_color(index: int) -> tuple[int, int, int]:
    # Steps of the golden ratio keep any number of hues apart.
    red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.7, 0.95))
    return red, green, blue


def _find_concepts(name: str) -> tuple[Concept, Concept, Concept | None]:
    """Return the category, the concept and the laterality of a class name such as `kidney_left`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if concepts := CONCEPTS_BY_NAME.get("".join(words)):
        return *concepts, None
    sides = [_SIDES[word] for word in words if word in _SIDES]
    concepts = CONCEPTS_BY_NAME.get("".join(word for word in words if word not in _SIDES))
    return (*concepts, sides[0]) if concepts and len(sides) == 1 else (_TISSUE, _TISSUE, None)


def _read_rows(path: Path) -> list[dict[str, str]]:
    text = read_csv_text(path, "--terminology")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = [
        {title.strip().casefold(): cell.strip() for title, cell in row.items() if title and cell and cell.strip()}
        for row in csv.DictReader(io.StringIO(text), delimiter=delimiter)
    ]
    return list(filter(None, rows))


def _apply_row(segment: SegmentDescription, row: dict[str, str], location: str) -> SegmentDescription:
    if "color" in row:
        if not re.fullmatch("#?[0-9a-fA-F]{6}", row["color"]):
            raise InputError(f"{location} has the color {row['color']!r}. Write it as #rrggbb.")
        red, green, blue = bytes.fromhex(row["color"].lstrip("#"))
        segment = replace(segment, color=(red, green, blue))
    if "code" in row:
        concept = Concept(row["code"], row.get("scheme", _SNOMED_CT), row.get("meaning", segment.name))
        if len(concept.scheme) > 16 or len(concept.meaning) > 64 or "\\" in "".join(vars(concept).values()):
            raise InputError(f"{location}: DICOM allows 16 characters as scheme, 64 as meaning, and no backslash.")
        category = _ANATOMY if segment.category == _TISSUE else segment.category
        segment = replace(segment, category=category, concept=concept, laterality=None)
    if "category" in row:
        if row["category"].casefold() not in _CATEGORIES:
            raise InputError(f"{location} has the category {row['category']!r}. Choose {', '.join(_CATEGORIES)}.")
        segment = replace(segment, category=_CATEGORIES[row["category"].casefold()])
    return segment
