"""Offline work: files become units, units become four views, and the views are stored as a snapshot.

`ctxkit` imports only the modules listed here, and a contract in pyproject.toml holds it to that.

    source, source.skips        which files are indexed, their text, and git
    languages                   what is known of each language
    chunking                    a file's units and definitions
    views                       the registry of views, search terms and vectors
    models, models.downloads    embedders and tokenizers
    store                       snapshots, export and import
    build                       an index that is kept equal to the disk
    arrays, cancellation, errors, folders, formats, notices, phrases, system

Each package's `__init__.py` lists the names that it publishes. A name's module is loaded when the name is first
imported, so a short command pays only for what it uses. Within the indexers, modules import each other directly.
"""
