from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.splitting.duplicates import compute_fingerprint, find_duplicates
from tests.data_prep.files import create_noise


def test_constant_images_are_not_duplicates():
    arrays = [create_noise(0), create_noise(1), create_noise(0), create_noise(0) * 0, create_noise(0) * 0]
    assert find_duplicates([compute_fingerprint(Scan(array[None])) for array in arrays]) == [(0, 2)]


def test_real_near_duplicates_are_found(real_data):
    directory = real_data / "Kvasir-SEG/images"
    names = ["cju886ryxnsl50801r93jai7q", "cju8amfdtqi4x09871tygrgqe"]
    names += ["cju76lsehyia10987u54vn8rb", "cju772304yw5t0818vbw8kkjf"]
    paths = [directory / f"{name}.jpg" for name in names] + sorted(directory.iterdir())[:20]
    assert find_duplicates([compute_fingerprint(read_image(path)) for path in paths]) == [(0, 1), (2, 3)]
