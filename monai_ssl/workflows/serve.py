"""Serves a labeling round to 3D Slicer."""

import socket
import sys
from ipaddress import ip_address
from pathlib import Path

from data_prep.dataset.corrections import DRAFTS
from data_prep.dataset.manifest import Dataset, is_prepared
from data_prep.errors import InputError
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.run_directory import RunFolder
from monai_ssl.serving.datastore import HIDDEN_DRAFTS, RoundDatastore
from monai_ssl.workflows.evaluate import open_matching_dataset
from monai_ssl.workflows.suggest import suggest

INSTALL_COMMANDS = 'pip install ".[label]" && pip install --no-deps monailabel==0.8.5'


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        listener = socket.create_server((str(address), port), family=family)
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    if not address.is_loopback:
        print(f"Anyone who can reach {host} can read the picked scans and submit masks.", file=sys.stderr)
    return listener


def _format_url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if listener.family == socket.AF_INET6 else f"http://{address}:{port}"


@unwrap_input_errors()
def serve(
    run: str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    count: int = 5,
    slices: int | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    device: str | None = None,
) -> Path:
    """Pick a round as `suggest` does, and run a MONAI Label server for it until Ctrl+C.

    Args:
        run: A finished run, or before there is one, a prepared dataset.
        out: A new or empty directory, or that of an earlier call, whose round then continues.
        data: With a run, the dataset. The default is the one that it was trained on.
        count: The number of whole images or volumes to pick.
        slices: The number of slices to pick instead.
        host: The IP address to listen on. The server has no login.
        port: The port. With 0, the system chooses one.
        device: The run's device. The default is CUDA if it is available.

    Returns:
        The round's directory, for `prepare --corrections`.
    """
    dataset = Dataset.open(data or run) if is_prepared(Path(run)) else open_matching_dataset(RunFolder.open(run), data)
    try:
        from monai_ssl.serving.server import load_server, run_server

        server = load_server()
    except ModuleNotFoundError as error:
        raise InputError(f"`serve` needs {error.name}. In a clone of monai-ssl, run: {INSTALL_COMMANDS}") from None
    directory = Path(out).absolute()
    with _create_listener(host, port) as listener:
        if not (directory / HIDDEN_DRAFTS).is_dir():
            suggest(run, data, count, directory, device, slices=slices)
            (directory / DRAFTS).rename(directory / HIDDEN_DRAFTS)
        datastore = RoundDatastore(directory, dataset)
        print(f"Connect 3D Slicer's MONAI Label module to {_format_url(listener)}. Stop with Ctrl+C.", file=sys.stderr)
        run_server(server, datastore, listener)
    progress = datastore.status()
    print(f"{progress['completed']} of {progress['total']} picked case(s) have a submitted mask.", file=sys.stderr)
    return directory
