"""Wall time and peak memory of one process. Memory excludes mapped files. Linux only."""

import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gigabytes: float


def measure_python(*arguments: object, poll_seconds: float = 0.01) -> Measurement:
    """Run the interpreter with `arguments`. Exits with the process's output if it fails."""
    start_time = time.perf_counter()
    peak_kilobytes = 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kilobytes = max(peak_kilobytes, int(match[1]) if match else 0)
            time.sleep(poll_seconds)
        log.seek(0)
        if process.returncode:
            sys.exit(log.read())
    return Measurement(time.perf_counter() - start_time, peak_kilobytes / 2**20)


def time_python(label: str, *arguments: object) -> float:
    """Print a table row for the interpreter with `arguments`, and return its seconds."""
    measurement = measure_python(*arguments)
    print(f"{label:40}{measurement.seconds:8.2f} s{measurement.peak_gigabytes:7.2f} GB", flush=True)
    return measurement.seconds


def time_command(label: str, *arguments: object) -> float:
    """Print a table row for `monai-ssl` with `arguments`, and return its seconds."""
    return time_python(label, "-m", "monai_ssl", *arguments)
