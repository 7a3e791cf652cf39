"""Write a DICOM RT Structure Set that references its source series."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from data_prep.io.contours import trace_polygons
from data_prep.io.dicom_planes import get_plane
from data_prep.io.dicom_sources import SERIES_DESCRIPTION, SOFTWARE, UTF_8, create_code, format_label, open_sources
from data_prep.io.scan import Scan
from data_prep.io.segment import SegmentDescription

_DETACHED_STUDY_MANAGEMENT = "1.2.840.10008.3.1.2.3.1"


def write_structure_set(mask: np.ndarray, like: Scan, segments: Sequence[SegmentDescription], path: Path) -> None:
    """Write an RT Structure Set. It contains the patient's identity, as DICOM requires.

    Args:
        mask: Class indices of shape (I, J, K). They become the ROI numbers.
        like: The source series.
        segments: The description of each foreground class.
        path: The destination.
    """
    with open_sources(like, "an RT Structure Set") as sources:
        dataset = _create_structure_set(list(sources.values()))
        contours: dict[int, list[pydicom.Dataset]] = {}
        for mask_slice, (file, frame) in zip(mask.T, like.dicom_planes, strict=True):
            plane = get_plane(sources[file], file, frame)
            for number in np.unique(mask_slice[mask_slice > 0]).tolist():
                for vertices in trace_polygons(mask_slice == number):
                    points = plane.position + vertices[:, ::-1] @ plane.steps
                    contours.setdefault(number, []).append(_create_contour(points, sources[file], frame))
        for number, segment in enumerate(segments, 1):
            _add_roi(dataset, number, segment, contours.get(number))
    dataset.save_as(path, enforce_file_format=True)


def _create_item(**attributes: Any) -> pydicom.Dataset:
    item = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _reference_image(source: pydicom.Dataset) -> pydicom.Dataset:
    return _create_item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID)


def _create_structure_set(sources: Sequence[pydicom.Dataset]) -> pydicom.Dataset:
    first = sources[0]
    dataset = hd.SOPClass(
        study_instance_uid=first.StudyInstanceUID,
        series_instance_uid=hd.UID(),
        series_number=901,
        sop_instance_uid=hd.UID(),
        sop_class_uid=RTStructureSetStorage,
        instance_number=1,
        modality="RTSTRUCT",
        manufacturer=SOFTWARE,
        # With explicit VRs, a contour is limited to 64 KiB.
        transfer_syntax_uid=ImplicitVRLittleEndian,
        series_description=SERIES_DESCRIPTION,
    )
    dataset.copy_patient_and_study_information(first)
    series = _create_item(
        SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_reference_image, sources))
    )
    study = _create_item(
        ReferencedSOPClassUID=_DETACHED_STUDY_MANAGEMENT,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame_of_reference = _create_item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    attributes = _create_item(
        SpecificCharacterSet=UTF_8,
        OperatorsName=None,
        FrameOfReferenceUID=first.FrameOfReferenceUID,
        PositionReferenceIndicator=None,
        StructureSetLabel=SOFTWARE,
        StructureSetDate=dataset.InstanceCreationDate,
        StructureSetTime=dataset.InstanceCreationTime,
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[frame_of_reference],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    dataset.update(attributes)
    return dataset


def _create_contour(points: np.ndarray, source: pydicom.Dataset, frame: int) -> pydicom.Dataset:
    image = _reference_image(source)
    if "NumberOfFrames" in source:
        image.ReferencedFrameNumber = frame + 1
    return _create_item(
        ContourImageSequence=[image],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
        ContourData=[f"{coordinate:.4f}" for coordinate in points.ravel().tolist()],
    )


def _add_roi(
    dataset: pydicom.Dataset, number: int, segment: SegmentDescription, contours: list[pydicom.Dataset] | None
) -> None:
    roi = _create_item(
        ROINumber=number,
        ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
        ROIName=format_label(segment.name),
        ROIGenerationAlgorithm="AUTOMATIC",
    )
    roi_contour = _create_item(ReferencedROINumber=number, ROIDisplayColor=list(segment.color))
    if contours:
        roi_contour.ContourSequence = contours
    observation = _create_item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIIdentificationCodeSequence=[create_code(segment.concept, segment.laterality)],
        SegmentedPropertyCategoryCodeSequence=[create_code(segment.category)],
        RTROIInterpretedType=None,
        ROIInterpreter=None,
    )
    dataset.StructureSetROISequence.append(roi)
    dataset.ROIContourSequence.append(roi_contour)
    dataset.RTROIObservationsSequence.append(observation)
