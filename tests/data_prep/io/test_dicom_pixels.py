import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom.encaps import encapsulate
from pydicom.uid import HTJ2KLossless, JPEGExtended12Bit

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from tests.data_prep.files import create_noise, write_dicom_series

STORED = create_noise(0, (16, 24, 3)).astype(np.int16)
LOOKUP_TABLE = np.arange(256, dtype=np.uint16) ** 2 // 3


def write_series(directory, **tags):
    """Write `STORED` as the stored values of a series."""
    return write_dicom_series(directory, STORED - 1024, **({"RescaleIntercept": 0} | tags))


def create_modality_lut():
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [256, 0, 16])
    item.add_new("LUTData", "OW", LOOKUP_TABLE.tobytes())
    return [item]


PALETTE_TAGS = {"PhotometricInterpretation": "PALETTE COLOR"}
for shift, color in enumerate(("Red", "Green", "Blue")):
    PALETTE_TAGS[f"{color}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
    PALETTE_TAGS[f"{color}PaletteColorLookupTableData"] = (LOOKUP_TABLE >> shift).tobytes()


@pytest.mark.parametrize("is_volume", [True, False])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11}, [4095 - STORED]),
        (PALETTE_TAGS, [LOOKUP_TABLE[STORED] >> shift for shift in range(3)]),
        ({"ModalityLUTSequence": create_modality_lut()}, [LOOKUP_TABLE[STORED]]),
        ({"RescaleSlope": 0.5, "RescaleIntercept": -3}, [STORED * 0.5 - 3]),
    ],
    ids=["monochrome1", "palette", "modality_lut", "rescale"],
)
def test_volumes_and_2d_images_get_the_same_values(tmp_path, tags, expected, is_volume):
    files = write_series(tmp_path, **tags, **({} if is_volume else {"ImagePositionPatient": None}))
    expected = np.array(expected)
    np.testing.assert_array_equal(
        read_image(files[0]).array, expected if is_volume else expected[..., 0].swapaxes(1, 2)
    )


def compress_files(files, syntax, encode):
    for file in files:
        dataset = pydicom.dcmread(file)
        dataset.PixelData = encapsulate([encode(dataset.pixel_array * 16)])
        dataset["PixelData"].VR = "OB"
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(file)


@pytest.mark.parametrize(
    ("syntax", "bit_count", "encode", "tolerance"),
    [
        (JPEGExtended12Bit, 12, lambda pixels: imagecodecs.jpeg8_encode(pixels, level=100, bitspersample=12), 2),
        (HTJ2KLossless, 16, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True), 0),
    ],
)
def test_12_bit_jpeg_and_htj2k_are_decoded(tmp_path, syntax, bit_count, encode, tolerance):
    compress_files(write_series(tmp_path, BitsStored=bit_count, HighBit=bit_count - 1), syntax, encode)
    np.testing.assert_allclose(read_image(tmp_path).array[0], STORED * 16, atol=tolerance, rtol=0)


def test_an_undecodable_transfer_syntax_is_named(tmp_path):
    compress_files(write_series(tmp_path), pydicom.uid.JPEG2000MC, np.ndarray.tobytes)
    with pytest.raises(InputError, match="transfer syntax, JPEG 2000 Part 2 Multi-component"):
        read_image(tmp_path)
