"""A repository's settings, with the warnings that loading them gave."""

from ctxkit.config.load import ConfigSources
from ctxkit_indexers.notices import gather, messages


def load_config(root, given=None):
    with gather() as notices:
        return ConfigSources(given).load(root), messages(notices)
