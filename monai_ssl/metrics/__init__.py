"""Overlap metrics, surface distances and clinical measures, on NumPy arrays."""

from monai_ssl.metrics.case import METRICS, score_case
from monai_ssl.metrics.summary import summarize
from monai_ssl.metrics.text import format_scores
from monai_ssl.metrics.types import CaseScores, ScoreSummary

__all__ = ["METRICS", "CaseScores", "ScoreSummary", "format_scores", "score_case", "summarize"]
