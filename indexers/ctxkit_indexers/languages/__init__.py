"""One record for each language, with its queries and import rules."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.languages.language import Formatting as Formatting
    from ctxkit_indexers.languages.language import Language as Language
    from ctxkit_indexers.languages.registry import GRAMMARS as GRAMMARS
    from ctxkit_indexers.languages.registry import LANGUAGES as LANGUAGES
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "language": ["Formatting", "Language"],
            "registry": ["GRAMMARS", "LANGUAGES"],
        },
    )
