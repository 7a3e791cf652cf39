"""One function per source of data. Each writes a dataset and returns it."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from data_prep.sources.acdc import prepare_acdc as prepare_acdc
    from data_prep.sources.directory import prepare_folder as prepare_folder
    from data_prep.sources.dispatch import prepare_source as prepare_source
    from data_prep.sources.polyps import prepare_clinicdb as prepare_clinicdb
    from data_prep.sources.polyps import prepare_kvasir as prepare_kvasir

# Lazy, because `predict` and `score` import this package only to list files.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "acdc": ["prepare_acdc"],
        "directory": ["prepare_folder"],
        "dispatch": ["prepare_source"],
        "polyps": ["prepare_clinicdb", "prepare_kvasir"],
    },
)
