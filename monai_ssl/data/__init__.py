"""The preprocessed cache, the batch sampler and the pseudo-label store."""

from monai_ssl.data.cache import PreprocessedCache
from monai_ssl.data.loading import load_dataset, open_dataset
from monai_ssl.data.pseudo_labels import PseudoLabelStore
from monai_ssl.data.sampler import Batch, PatchBatchSampler

__all__ = ["Batch", "PatchBatchSampler", "PreprocessedCache", "PseudoLabelStore", "load_dataset", "open_dataset"]
