"""An end-to-end run on a synthetic heart."""

import sys
from pathlib import Path

from data_prep.phantom import write_phantom
from data_prep.sources import prepare_acdc
from monai_ssl.bundle.report import predict_examples
from monai_ssl.files import get_unique_path, require_empty_directory
from monai_ssl.metrics import ScoreSummary
from monai_ssl.reports.overlay import save_overview
from monai_ssl.workflows.evaluate import evaluate
from monai_ssl.workflows.model import Model
from monai_ssl.workflows.train import train


def demo(out: str | Path | None = None, steps: int = 250) -> ScoreSummary:
    """Generate scans, then prepare, train, predict and score, without any download.

    Args:
        out: A new or empty directory. The default is `demo`, or `demo-2` and so on if that exists.
        steps: The training budget.

    Returns:
        The test scores.
    """
    directory = require_empty_directory(out or get_unique_path(Path("demo")))
    print("The demo's scans are synthetic: its scores say nothing about real ones.", file=sys.stderr)
    dataset = prepare_acdc(write_phantom(directory / "scans"), directory / "data", labeled=3)
    model = Model(train(dataset.directory, directory / "run", network="unet", steps=steps))
    cases = dataset.get_cases("test")
    model.predict([case.image for case in cases], directory / "masks")
    scores = evaluate(model.run.path)
    save_overview(
        directory / "result.png", predict_examples(model.pipeline, cases, scores, count=1), model.labels.names
    )
    print(
        f"Masks: {directory / 'masks'}\nOverview: {directory / 'result.png'}\nReport: {model.run.report}\n"
        f"Curves: tensorboard --logdir {model.run.tensorboard}",
        file=sys.stderr,
    )
    return scores
