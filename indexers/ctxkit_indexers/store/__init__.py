"""What is kept on disk: snapshots, and the caches that all repositories share."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.store.snapshot import Snapshot as Snapshot
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "snapshot": ["Snapshot"],
        },
    )
