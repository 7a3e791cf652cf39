"""The factories that bundle configs call, and the writing of bundles."""

import lazy_loader

# Names load on first use, so that an inference config does not import the training code.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
