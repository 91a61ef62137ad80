"""Which files are indexed, and their text."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.source.clones import cloned as cloned
    from ctxkit_indexers.source.clones import is_like_a_url as is_like_a_url
    from ctxkit_indexers.source.clones import parse_url as parse_url
    from ctxkit_indexers.source.git import Checkout as Checkout
    from ctxkit_indexers.source.git import GitFailure as GitFailure
    from ctxkit_indexers.source.git import checkout_around as checkout_around
    from ctxkit_indexers.source.git import checkout_at as checkout_at
    from ctxkit_indexers.source.git import real_folder as real_folder
    from ctxkit_indexers.source.git import run_git as run_git
    from ctxkit_indexers.source.globs import matches as matches
    from ctxkit_indexers.source.globs import path_filter as path_filter
    from ctxkit_indexers.source.multi_root import JoinedRules as JoinedRules
    from ctxkit_indexers.source.multi_root import Member as Member
    from ctxkit_indexers.source.multi_root import MultiRoot as MultiRoot
    from ctxkit_indexers.source.multi_root import prefixes as prefixes
    from ctxkit_indexers.source.read import read_bytes as read_bytes
    from ctxkit_indexers.source.records import Role as Role
    from ctxkit_indexers.source.records import Skip as Skip
    from ctxkit_indexers.source.records import SourceRules as SourceRules
    from ctxkit_indexers.source.records import Stamp as Stamp
    from ctxkit_indexers.source.scan import Disk as Disk
    from ctxkit_indexers.source.scan import OneRoot as OneRoot
    from ctxkit_indexers.source.scan import Scanner as Scanner
    from ctxkit_indexers.source.screen import screen as screen
    from ctxkit_indexers.source.secrets import secret_lines as secret_lines
    from ctxkit_indexers.source.stamps import changed_ns as changed_ns
    from ctxkit_indexers.source.stamps import current_stamp as current_stamp
    from ctxkit_indexers.source.stamps import settled_stamp as settled_stamp
    from ctxkit_indexers.source.text import decode as decode
    from ctxkit_indexers.source.text import lines_of as lines_of
    from ctxkit_indexers.source.text import to_text as to_text
    from ctxkit_indexers.source.text import with_unix_line_ends as with_unix_line_ends
    from ctxkit_indexers.source.tree import NOTHING as NOTHING
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "clones": ["cloned", "is_like_a_url", "parse_url"],
            "git": ["Checkout", "GitFailure", "checkout_around", "checkout_at", "real_folder", "run_git"],
            "globs": ["matches", "path_filter"],
            "multi_root": ["JoinedRules", "Member", "MultiRoot", "prefixes"],
            "read": ["read_bytes"],
            "records": ["Role", "Skip", "SourceRules", "Stamp"],
            "scan": ["Disk", "OneRoot", "Scanner"],
            "screen": ["screen"],
            "secrets": ["secret_lines"],
            "stamps": ["changed_ns", "current_stamp", "settled_stamp"],
            "text": ["decode", "lines_of", "to_text", "with_unix_line_ends"],
            "tree": ["NOTHING"],
        },
    )
