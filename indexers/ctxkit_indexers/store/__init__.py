"""What is kept on disk: snapshots, and the caches that all repositories share."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.store.archive import Archive as Archive
    from ctxkit_indexers.store.archive import check_replaceable as check_replaceable
    from ctxkit_indexers.store.archive import write_archive as write_archive
    from ctxkit_indexers.store.export import records_of as records_of
    from ctxkit_indexers.store.importing import import_analyses as import_analyses
    from ctxkit_indexers.store.importing import import_vectors as import_vectors
    from ctxkit_indexers.store.snapshot import Snapshot as Snapshot
    from ctxkit_indexers.store.vector_cache import VectorCache as VectorCache
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "archive": ["Archive", "check_replaceable", "write_archive"],
            "export": ["records_of"],
            "importing": ["import_analyses", "import_vectors"],
            "snapshot": ["Snapshot"],
            "vector_cache": ["VectorCache"],
        },
    )
