import shutil
import signal
import socket
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
import pytest

from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from monai_ssl import InputError, Model
from monai_ssl.workflows import serve as serve_module
from monai_ssl.workflows.serve import serve
from tests.data_prep.files import create_disk, write_itk, write_nifti, write_slicer_segmentation, write_source_directory
from tests.monai_ssl.helpers import read_array

requests = pytest.importorskip("requests")
# The client of 3D Slicer's MONAI Label module.
client_module = pytest.importorskip("monailabel.client.client")
ClientError = client_module.MONAILabelClientException


@pytest.fixture
def run_session(tmp_path, monkeypatch):
    """Runs `serve` while a function uses it from another thread, and returns that function's result."""

    def run(use_client, *arguments, **options):
        address = Future()
        create_listener = serve_module._create_listener
        connect = socket.socket.connect

        def record_listener(*arguments):
            listener = create_listener(*arguments)
            address.set_result(listener.getsockname())
            return listener

        def connect_to_server_only(connection, target):
            assert target == address.result()
            connect(connection, target)

        def run_client():
            host, port = address.result(timeout=60)
            assert host == "127.0.0.1"
            client = client_module.MONAILabelClient(f"http://{host}:{port}", tmpdir=str(tmp_path))
            client.auth_enabled()  # It blocks until the server runs.
            try:
                return use_client(client)
            finally:
                signal.raise_signal(signal.SIGINT)

        with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
            patch.setenv("no_proxy", "127.0.0.1")
            patch.setattr(serve_module, "_create_listener", record_listener)
            patch.setattr(socket.socket, "connect", connect_to_server_only)
            result = pool.submit(run_client)
            assert serve(*arguments, tmp_path / "round", port=0, **options) == tmp_path / "round"
            return result.result()

    return run


def name_segments(*names):
    return {"label_info": [{"name": name, "idx": index} for index, name in enumerate(names, 2)]}


def test_corrections_go_from_the_server_through_prepare(run_session, cardiac_run, cardiac_dataset, tmp_path):
    scans, data = tmp_path / "scans", tmp_path / "data"
    scans.mkdir()
    for case in cardiac_dataset.get_cases("unlabeled")[:6:2]:
        shutil.copy(case.image, scans)
    prepare_folder(scans, None, data, classes="5=RV,7=myocardium,9=LV", validation=0)
    model = Model(cardiac_run)

    def correct_first_case(client):
        info = client.info()
        assert info["labels"] == info["models"]["draft"]["labels"] == ["RV", "myocardium", "LV"]
        assert list(info["strategies"]) == ["suggest"]
        sample = client.next_sample("suggest", {})
        (index,) = sample["slices"]
        assert sample["PatientID"] == f"{sample['id']}: K = {index}"
        download = requests.get(f"{client.get_server_url()}/datastore/image", {"image": sample["id"]})
        assert download.content == Path(sample["path"]).read_bytes()
        draft_file, _ = client.infer("draft", sample["id"], {"result_extension": ".nrrd", "save_label": True})
        mask = read_array(draft_file).copy()
        assert np.array_equal(mask, model(sample["path"]) * (np.arange(3) == index))
        assert client.info()["datastore"] == {"total": 3, "completed": 0}

        mask[:2, :2, index] = 1
        affine = nibabel.load(draft_file).affine
        upload = write_nifti(tmp_path / "upload.nii.gz", np.uint8([0, 3, 2, 1])[mask], affine)
        with pytest.raises(ClientError, match="The segment tumor is none of the classes"):
            client.save_label(sample["id"], upload, params=name_segments("tumor", "myocardium", "RV"))
        result = client.save_label(sample["id"], upload, params=name_segments("LV", "myocardium", "RV", "unused"))
        assert "warning" not in result
        return sample, mask

    first, mask = run_session(correct_first_case, cardiac_run, data=data, slices=3)
    # The two drafts that were not submitted stay out, even when drafts are accepted.
    dataset = prepare_folder(scans, None, data, corrections=tmp_path / "round", accept_drafts=True)
    (case,) = dataset.get_cases("training")
    ground_truth, annotated = case.read_ground_truth()
    assert case.name == first["id"]
    assert np.array_equal(ground_truth, mask)
    assert np.flatnonzero(annotated.any((0, 1))).tolist() == first["slices"]

    def submit_unchanged_draft(client):
        skipped, second, repeated = (client.next_sample("suggest", {})["id"] for _ in range(3))
        assert skipped == repeated and len({first["id"], skipped, second}) == 3
        draft = read_image(client.infer("draft", second, {})[0])
        names = {1: "RV", 2: "myocardium", 3: "LV"}
        upload = write_slicer_segmentation(tmp_path / "upload.seg.nrrd", draft.array[0], names, draft.affine)
        result = client.save_label(second, upload, params=name_segments("LV", "RV", "myocardium"))
        assert "still the model's draft" in result["warning"]
        assert client.info()["datastore"] == {"total": 3, "completed": 2}

    run_session(submit_unchanged_draft, cardiac_run, data=data)
    with pytest.raises(InputError, match="still the model's draft"):
        prepare_folder(scans, None, data, corrections=tmp_path / "round")


def test_a_first_round_of_2d_images_and_the_requests_that_are_refused(run_session, tmp_path):
    images, masks, data = write_source_directory(tmp_path, labeled=3, unlabeled=1)
    prepare_folder(images, masks, data, validation=0)
    disk = create_disk(column=20)

    def label_image(client):
        image_id = client.next_sample("suggest", {})["id"]
        assert not read_image(client.infer("draft", image_id, {})[0]).array.any()
        url = client.get_server_url()
        for headers in ({"Origin": "http://page.invalid"}, {"Host": "page.invalid"}):
            assert requests.get(f"{url}/datastore/image", {"image": image_id}, headers=headers).status_code == 403
        assert requests.delete(f"{url}/datastore/image", params={"id": image_id}).status_code == 404
        with pytest.raises(ClientError, match="is not a case of this round"):
            client.infer("draft", str(images / "c00.png"), {})
        upload = write_itk(tmp_path / "upload.nrrd", disk.T[..., None], np.diag([-1.0, -1, 1, 1]))
        with pytest.raises(ClientError, match="Use the tag final"):
            client.save_label(image_id, upload, tag="original")
        with pytest.raises(ClientError, match="Export the mask at that size"):
            client.save_label(image_id, write_nifti(tmp_path / "small.nii.gz", disk[:9, :9, None]))
        client.save_label(image_id, upload)
        assert client.next_sample("suggest", {}) == {}

    run_session(label_image, data, count=1)
    dataset = prepare_folder(images, masks, data, corrections=tmp_path / "round")
    (case,) = (case for case in dataset.get_cases("training") if case.name == "c03")
    assert np.array_equal(case.read_ground_truth()[0], disk)


def test_a_server_that_cannot_start_picks_nothing(rgb_dataset, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(InputError, match="Choose another --host"):
        serve(rgb_dataset.directory, tmp_path / "round", port=listener.getsockname()[1])
    monkeypatch.setattr("monailabel.config.settings.MONAI_LABEL_AUTH_ENABLE", True)
    with pytest.raises(InputError, match="has no login"):
        serve(rgb_dataset.directory, tmp_path / "round", port=0)
    monkeypatch.delitem(sys.modules, "monai_ssl.serving.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(InputError, match=r"needs uvicorn.*pip install"):
        serve(rgb_dataset.directory, tmp_path / "round", port=0)
    assert not (tmp_path / "round").exists()
