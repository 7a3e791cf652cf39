"""The scores that a run stores."""

import json
from collections.abc import Sequence

from monai_ssl.metrics import ScoreSummary, summarize
from monai_ssl.metrics.clinical import compute_agreement
from monai_ssl.run_directory import RunFolder

CROSS_VALIDATION_SPLIT = "cross-validation"


def read_scores(run: RunFolder, split: str) -> ScoreSummary | None:
    """Return the stored scores of `run` on `split`, if there are any."""
    path = run.get_scores_path(split)
    return json.loads(path.read_bytes()) if path.exists() else None


def merge_scores(summaries: Sequence[ScoreSummary]) -> ScoreSummary:
    """Return the summary of the cases of all `summaries`, which have no case in common."""
    scores = summarize(dict(sorted(item for summary in summaries for item in summary["cases"].items())))
    scores["split"] = CROSS_VALIDATION_SPLIT
    if excluded := {name: reason for summary in summaries for name, reason in summary.get("excluded", {}).items()}:
        scores["excluded"] = excluded
    if agreements := [summary["cardiac"] for summary in summaries if "cardiac" in summary]:
        scores["cardiac"] = {
            measure: compute_agreement(
                dict(sorted(item for agreement in agreements for item in agreement[measure]["cases"].items()))
            )
            for measure in agreements[0]
        }
    return scores
