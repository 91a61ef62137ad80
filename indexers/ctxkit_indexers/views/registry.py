"""The views that every index has. Changing this list changes the index's version, so stored indexes are rebuilt."""

from typing import Any

from ctxkit_indexers.views import bm25, embeddings, imports, symbols
from ctxkit_indexers.views.view import View

VIEWS: list[View[Any]] = [
    embeddings.VIEW,
    bm25.VIEW,
    symbols.VIEW,
    imports.VIEW,
]
