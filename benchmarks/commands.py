"""Each command through each interface, on a few of a run's test cases and on ten times as many.

    python benchmarks/commands.py RUN [--cases N] [--commands NAME,...]

The command line and the bundle start cold. Python is one process, which has done its imports.
Every second case has a mask, and training commands take STEP_COUNT steps a model.
"""

import argparse
import logging
import shutil
import tempfile
import time
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

from measure import measure_python

import monai_ssl
from data_prep.dataset.manifest import Case, Dataset
from data_prep.io.extensions import get_extension
from monai_ssl import RunFolder

STEP_COUNT = 10
BUNDLES = Path(__file__).resolve().parents[1] / "bundles"


@dataclass(frozen=True)
class Job:
    """One call. `bundle_options` are those of `python -m monai.bundle run`, if a bundle does the same."""

    command: str
    arguments: list[object]
    options: dict[str, object]
    bundle_options: dict[str, object] = field(default_factory=dict)


def copy_cases(cases: list[Case], directory: Path) -> None:
    for name in ("images", "masks", "all_masks"):
        (directory / name).mkdir(parents=True)
    for index, case in enumerate(cases):
        shutil.copy(case.image, directory / "images" / f"{case.name}{get_extension(case.image)}")
        for name in ("all_masks",) if index % 2 else ("all_masks", "masks"):
            shutil.copy(case.label, directory / name / f"{case.name}{get_extension(case.label)}")


def create_jobs(run: RunFolder, inputs: Path, out: Path) -> list[Job]:
    """Return the jobs on the cases in `inputs`. Each may read the outputs of `prepare` and `predict` in `inputs`."""
    images, data = inputs / "images", inputs / "prepare"
    classes = ",".join(run.read_labels().names[1:])
    training = {"out": out, "steps": STEP_COUNT}
    bundle_training = {"config_file": BUNDLES / "auto/configs/train.yaml", "steps": STEP_COUNT, "output_dir": out}
    evaluation_configs = [str(run.configs / name) for name in ("train.json", "evaluate.json")]
    return [
        Job(
            "prepare", ["folder", images], {"out": out, "masks": inputs / "masks", "validation": 0, "classes": classes}
        ),
        Job("suggest", [run.path], {"out": out, "data": data, "count": 2}),
        Job("train", [data], training, bundle_training | {"dataset_dir": data}),
        Job("cross-validate", [data], training | {"folds": 2, "validations": 1}),
        Job("compare", [data], training | {"methods": ["supervised"], "split": "training"}),
        Job(
            "predict",
            [run.path, images],
            {"out": out},
            {"config_file": run.inference, "dataset_dir": images, "output_dir": out},
        ),
        Job(
            "evaluate",
            [run.path],
            {"data": data, "split": "training"},
            {"config_file": evaluation_configs, "dataset_dir": data, "split": "training"},
        ),
        Job("score", [inputs / "predict", inputs / "all_masks"], {}),
        Job("export", [run.path], {"out": out}),
    ]


def format_options(options: dict[str, object]) -> list[object]:
    return [word for name, value in options.items() for word in (f"--{name}", value)]


def time_interfaces(job: Job, out: Path) -> dict[str, str]:
    """Return the cell of each interface. The last output stays in `out`."""
    options = {name: ",".join(value) if isinstance(value, list) else value for name, value in job.options.items()}
    commands = {"Command": ["-m", "monai_ssl", job.command, *job.arguments, *format_options(options)]}
    if job.bundle_options:
        commands["Bundle"] = ["-m", "monai.bundle", "run", *format_options(job.bundle_options)]
    cells = {}
    for interface, arguments in commands.items():
        measurement = measure_python(*arguments, poll_seconds=0.05)
        cells[interface] = f"{measurement.seconds:.1f} s, {measurement.peak_gigabytes:.1f} GB"
        shutil.rmtree(out, ignore_errors=True)
    function = getattr(monai_ssl, job.command.replace("-", "_"))
    start_time = time.perf_counter()
    with redirect_stderr(StringIO()):
        function(*job.arguments, **job.options)
    return cells | {"Python": f"{time.perf_counter() - start_time:.1f} s"}


def main(run_directory: Path, case_count: int | None, commands: list[str] | None, work_directory: Path) -> None:
    run = RunFolder(shutil.copytree(run_directory, work_directory / "run"))  # `evaluate` writes into the run.
    cases = Dataset.open(run.read_dataset_directory()).get_cases("test")[:case_count]
    monai_ssl.Model(run.path)(cases[0].image)
    print(f"import monai: {measure_python('-c', 'import monai').seconds:.1f} s")
    print(f"| Command | Cases | Command line | Bundle | Python |\n{'|---' * 5}|")
    for count in (len(cases) // 10, len(cases)):
        inputs, out = work_directory / str(count), work_directory / "out"
        copy_cases(cases[:count], inputs)
        for job in create_jobs(run, inputs, out):
            if (commands and job.command not in commands) or (job.command == "export" and count == len(cases)):
                continue
            cells = time_interfaces(job, out)
            if out.exists():
                out.rename(inputs / job.command)
            columns = " | ".join(cells.get(interface, "") for interface in ("Command", "Bundle", "Python"))
            print(f"| `{job.command}` | {count} | {columns} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--cases", type=int, help="the larger count (default: all test cases)")
    parser.add_argument("--commands", type=lambda text: text.split(","))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as directory:
        main(arguments.run, arguments.cases, arguments.commands, Path(directory))
