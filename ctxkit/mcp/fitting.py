"""A session whose replies keep to a client's limit in bytes, so that what it notes as given has really arrived."""

from collections.abc import Callable
from dataclasses import replace

from ctxkit.api.methods import Project
from ctxkit.api.repository import Repository
from ctxkit.api.session import Session
from ctxkit.pack.request import TokenizerChoice
from ctxkit.records import Pack

_MARGIN = 0.97
"""Each new try aims a little below the limit, so that one is usually enough."""
_FITTED = (
    "this client passes on only short replies, so this one was shortened, and a larger budget will not help. "
    "Read the places that it names, or narrow the call."
)


class Unwanted(Exception):
    """A reply was made, but is not worth sending. The session has not noted it."""


class FittedSession(Session):
    def __init__(
        self, repository: Repository, most_bytes: int | None, is_wanted: Callable[[Pack], bool] = lambda pack: True
    ) -> None:
        super().__init__(Project.of(repository), refill=False)
        self._most_bytes, self._is_wanted = most_bytes, is_wanted

    def _reply(
        self, answer: Callable[[int], Pack], budget: int | None, tokenizer: TokenizerChoice | None = None
    ) -> Pack:
        shortened_to: int | None = None

        def fitted(room: int) -> Pack:
            nonlocal shortened_to
            pack = answer(room)
            while self._most_bytes and (size := len(pack.text.encode(errors="replace"))) > self._most_bytes:
                # What was given earlier takes room in a pack, though not in its text.
                used = min(room, pack.tokens + sum(span.tokens for span in pack.loaded))
                shortened_to = room = max(used - 1 - int(pack.tokens * (1 - _MARGIN * self._most_bytes / size)), 0)
                pack = answer(room)
            if not self._is_wanted(pack):
                raise Unwanted
            return pack

        pack = super()._reply(fitted, budget, tokenizer)
        if shortened_to is None:
            return pack
        return replace(pack, budget=max(shortened_to, pack.tokens), warnings=(_FITTED, *pack.warnings))
