"""Keep a snapshot equal to the disk, on one machine or on Ray."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.build.cluster import ClusterEmbedder as ClusterEmbedder
    from ctxkit_indexers.build.cluster import connected as connected
    from ctxkit_indexers.build.index import CurrentIndex as CurrentIndex
    from ctxkit_indexers.build.index import Index as Index
    from ctxkit_indexers.build.scoped_files import ScopedFiles as ScopedFiles
    from ctxkit_indexers.build.vectors import StaticVectorIndex as StaticVectorIndex
    from ctxkit_indexers.build.vectors import VectorIndex as VectorIndex
    from ctxkit_indexers.build.workers import Machines as Machines
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "cluster": ["ClusterEmbedder", "connected"],
            "index": ["CurrentIndex", "Index"],
            "scoped_files": ["ScopedFiles"],
            "vectors": ["StaticVectorIndex", "VectorIndex"],
            "workers": ["Machines"],
        },
    )
