"""Split a file into units, and read its definitions, references and imports."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.chunking.analysis import digest_of as digest_of
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "analysis": ["digest_of"],
        },
    )
