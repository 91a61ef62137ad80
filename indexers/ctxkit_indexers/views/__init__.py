"""The four views of a repository. Each builds and answers alone."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.views.bm25 import Found as Found
    from ctxkit_indexers.views.embeddings import Codes as Codes
    from ctxkit_indexers.views.embeddings import Embeddings as Embeddings
    from ctxkit_indexers.views.embeddings import Int8Encoder as Int8Encoder
    from ctxkit_indexers.views.embeddings import codes_from as codes_from
    from ctxkit_indexers.views.embeddings import cosines_to as cosines_to
    from ctxkit_indexers.views.embeddings import norms_of as norms_of
    from ctxkit_indexers.views.registry import VIEWS as VIEWS
    from ctxkit_indexers.views.symbols import name_keys as name_keys
    from ctxkit_indexers.views.terms import key_of as key_of
    from ctxkit_indexers.views.terms import parts_of as parts_of
    from ctxkit_indexers.views.terms import stem_of as stem_of
    from ctxkit_indexers.views.terms import term_keys as term_keys
    from ctxkit_indexers.views.terms import terms_of as terms_of
    from ctxkit_indexers.views.terms import words_of as words_of
    from ctxkit_indexers.views.units import Files as Files
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "bm25": ["Found"],
            "embeddings": ["Codes", "Embeddings", "Int8Encoder", "codes_from", "cosines_to", "norms_of"],
            "registry": ["VIEWS"],
            "symbols": ["name_keys"],
            "terms": ["key_of", "parts_of", "stem_of", "term_keys", "terms_of", "words_of"],
            "units": ["Files"],
        },
    )
