"""Split a file into units, and read its definitions, references and imports."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.chunking.analysis import digest_of as digest_of
    from ctxkit_indexers.chunking.facts import Definition as Definition
    from ctxkit_indexers.chunking.facts import Facts as Facts
    from ctxkit_indexers.chunking.facts import stop_row as stop_row
    from ctxkit_indexers.chunking.grammars import Unparsable as Unparsable
    from ctxkit_indexers.chunking.records import Kind as Kind
    from ctxkit_indexers.chunking.records import Lines as Lines
    from ctxkit_indexers.chunking.scopes import CONSTRUCTOR as CONSTRUCTOR
    from ctxkit_indexers.chunking.scopes import Binding as Binding
    from ctxkit_indexers.chunking.scopes import Declares as Declares
    from ctxkit_indexers.chunking.scopes import Expression as Expression
    from ctxkit_indexers.chunking.scopes import Op as Op
    from ctxkit_indexers.chunking.split import language_in as language_in
    from ctxkit_indexers.chunking.split import outline as outline
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "analysis": ["digest_of"],
            "facts": ["Definition", "Facts", "stop_row"],
            "grammars": ["Unparsable"],
            "records": ["Kind", "Lines"],
            "scopes": ["CONSTRUCTOR", "Binding", "Declares", "Expression", "Op"],
            "split": ["language_in", "outline"],
        },
    )
