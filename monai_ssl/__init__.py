"""Semi-supervised medical image segmentation for MONAI."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, so that `--help`, `prepare` and `score` never import torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
