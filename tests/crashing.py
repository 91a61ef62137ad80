"""Stands in for a grammar's bug, as no known input still crashes a parser."""


def crashing(step):
    """In a worker, `step` of chunking/split.py kills the process when it is given the words `poison_pill`."""

    def analyse_or_crash(batch):  # Local, so that it is sent whole to a process that cannot import the tests.
        import os
        from unittest import mock

        from ctxkit_indexers.build import parsing
        from ctxkit_indexers.chunking import split

        real = getattr(split, step)

        def fatal(first, text, *rest):
            return os._exit(139) if "poison_pill" in text else real(first, text, *rest)

        with mock.patch.object(split, step, fatal):
            return parsing._analyse_batch(batch)

    return analyse_or_crash
