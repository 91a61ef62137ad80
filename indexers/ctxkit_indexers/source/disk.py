"""Moved to scan.py."""

from ctxkit_indexers.source.scan import Disk, OneRoot

__all__ = ["Disk", "OneRoot"]
