"""Writers of small image files for tests."""

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from PIL import Image
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
STRAIGHT = np.diag([0.8, 1.2, 3.0, 1.0])
OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix() * [0.8, 1.2, 3.0]
OBLIQUE[:3, 3] = [12.5, -40, 7]


def create_disk(row=20, column=30, radius=12, shape=(48, 64)):
    rows, columns = np.indices(shape)
    return (np.hypot(rows - row, columns - column) < radius).astype(np.uint8)


def create_noise(seed, shape=(48, 64)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def create_blocks():
    """Return an asymmetric volume of two classes."""
    mask = np.zeros((10, 12, 6), dtype=np.uint8)
    mask[1:4, 2:7, 1:3] = 1
    mask[5:8, 8:10, 2:5] = 2
    return mask


def write_image_2d(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def write_nifti(path, array, affine=STRAIGHT):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(array, affine).to_filename(path)
    return path


def write_itk(path, array, affine=STRAIGHT, fields=None):
    """`array` is (I, J, K) or (I, J, K, components)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = sitk.GetImageFromArray(array.swapaxes(0, 2), isVector=array.ndim == 4)
    lps = RAS_TO_LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetDirection((lps[:3, :3] / spacing).ravel())
    image.SetOrigin(lps[:3, 3])
    for key, value in (fields or {}).items():
        image.SetMetaData(key, str(value))
    sitk.WriteImage(image, path)
    return path


def read_itk_affine(path):
    image = sitk.ReadImage(path)
    lps = np.eye(4)
    lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    lps[:3, 3] = image.GetOrigin()
    return RAS_TO_LPS @ lps


def write_slicer_segmentation(path, mask, names, affine=STRAIGHT):
    """Write a 3D Slicer segmentation, cropped to its extent; `names` maps each value to its segment's name."""
    indices = np.argwhere(mask)
    low, high = indices.min(axis=0), indices.max(axis=0) + 1
    cropped_affine = affine.copy()
    cropped_affine[:3, 3] = (affine @ [*low, 1])[:3]
    fields = {}
    for number, (value, name) in enumerate(names.items()):
        fields |= {f"Segment{number}_Name": name, f"Segment{number}_LabelValue": value, f"Segment{number}_Layer": 0}
    return write_itk(path, mask[tuple(map(slice, low, high))], cropped_affine, fields)


def create_dicom_slice(pixels, **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID = CTImageStorage
    dataset.set_pixel_data(np.ascontiguousarray(pixels, dtype=np.uint16), "MONOCHROME2", 16)
    dataset.update(tags)
    return dataset


def write_dicom_series(directory, array, affine=OBLIQUE, prefix="IM", compression=None, **tags):
    """Write a CT series without extensions, whose file names and instance numbers are not in slice order."""
    directory.mkdir(parents=True, exist_ok=True)
    lps = RAS_TO_LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    series_tags = {
        **{f"{level}UID": generate_uid() for level in ("StudyInstance", "SeriesInstance", "FrameOfReference")},
        "Modality": "CT",
        "PatientID": "P1",
        "PatientName": "Test^Phantom",
        "SeriesNumber": 2,
        "SeriesDescription": "Abdomen",
        "ImageOrientationPatient": np.round((lps[:3, :2] / spacing[:2]).T.ravel(), 6).tolist(),
        "PixelSpacing": np.round(spacing[1::-1], 6).tolist(),
        "SliceThickness": 2.5,
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    files = []
    for index, number in enumerate(np.random.default_rng(0).permutation(array.shape[2]).tolist()):
        position = np.round((lps @ [0, 0, index, 1])[:3], 4).tolist()
        slice_tags = {"ImagePositionPatient": position, "InstanceNumber": number}
        dataset = create_dicom_slice(array[:, :, index].T.astype(int) + 1024, **(series_tags | slice_tags | tags))
        if compression:
            dataset.compress(compression)
        files.append(directory / f"{prefix}{number}")
        dataset.save_as(files[-1], enforce_file_format=True)
    return files


def write_source_directory(root, labeled=5, unlabeled=2, start=0):
    """Write `root/images` and `root/masks` with cases named c00, c01, ..."""
    for number in range(start, start + labeled + unlabeled):
        write_image_2d(root / "images" / f"c{number:02d}.png", create_noise(number))
        if number < start + labeled:
            write_image_2d(root / "masks" / f"c{number:02d}.png", create_disk() * 255)
    return root / "images", root / "masks", root / "data"


def write_dicom_cine(directory, frames, **tags):
    """Write `frames` (F, I, J, K) as one series whose file names do not follow the trigger times."""
    uids = {f"{level}UID": generate_uid() for level in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    return [
        write_dicom_series(directory, frame, prefix=f"T{9 - index}_", TriggerTime=300 * index, **uids | tags)
        for index, frame in enumerate(frames)
    ]
