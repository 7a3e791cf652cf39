"""Write a DICOM Segmentation that references its source series."""

from collections.abc import Sequence
from pathlib import Path

import highdicom as hd
import numpy as np

from data_prep.io.dicom_sources import SERIES_DESCRIPTION, SOFTWARE, UTF_8, create_code, format_label, open_sources
from data_prep.io.scan import Scan
from data_prep.io.segment import Concept, SegmentDescription

_ARTIFICIAL_INTELLIGENCE = Concept("123110", "DCM", "Artificial Intelligence")


def write_segmentation(mask: np.ndarray, like: Scan, segments: Sequence[SegmentDescription], path: Path) -> None:
    """Write a DICOM Segmentation. It contains the patient's identity, as DICOM requires.

    Args:
        mask: Class indices of shape (I, J, K). They become the segment numbers.
        like: The source series.
        segments: The description of each foreground class.
        path: The destination.
    """
    with open_sources(like, "a DICOM Segmentation") as sources:
        frames = mask.T
        if len(sources) == 1:
            frames = frames[np.argsort([frame for _, frame in like.dicom_planes])]
        segmentation = hd.seg.Segmentation(
            source_images=list(sources.values()),
            pixel_array=np.ascontiguousarray(frames),
            segmentation_type="BINARY",
            segment_descriptions=[_describe_segment(number, segment) for number, segment in enumerate(segments, 1)],
            series_instance_uid=hd.UID(),
            series_number=900,
            sop_instance_uid=hd.UID(),
            instance_number=1,
            manufacturer=SOFTWARE,
            manufacturer_model_name=SOFTWARE,
            software_versions="1",
            device_serial_number="0",
            series_description=SERIES_DESCRIPTION,
            omit_empty_frames=bool(mask.any()),
        )
    segmentation.SpecificCharacterSet = UTF_8
    segmentation.save_as(path)


def _describe_segment(number: int, segment: SegmentDescription) -> hd.seg.SegmentDescription:
    algorithm = hd.AlgorithmIdentificationSequence(SOFTWARE, create_code(_ARTIFICIAL_INTELLIGENCE), "1")
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=format_label(segment.name),
        segmented_property_category=create_code(segment.category),
        segmented_property_type=create_code(segment.concept, segment.laterality),
        algorithm_type="AUTOMATIC",
        algorithm_identification=algorithm,
        display_color=hd.color.CIELabColor.from_rgb(*segment.color),
    )
