"""One client's calls of the tools, and the session that remembers what it was sent."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ctxkit.api.replies import LEAST_BUDGET, error_reply
from ctxkit.api.tools import Tools
from ctxkit.api.verbs import BUDGET, VERBS
from ctxkit.mcp.workspace import Workspace
from ctxkit_indexers.cancellation import Cancellation, holding
from ctxkit_indexers.errors import CtxkitError

_MOST_CALLS_AT_ONCE = 16
_BYTES_FOR_NOTES = 800
"""Of a reply's limit, what is left for the warnings and the last line."""


class Caller:
    """One client's session. Its calls run side by side, off the event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder: Path | None = None
        """Where its agent works, as `Workspace.folder_for` gives it."""
        self.most_bytes: int | None = None
        """In a reply."""
        self.subagents: set[str] = set()
        """Those that are running. They share the connection, so nothing can be taken as given meanwhile."""
        self._workspace = workspace
        self._session: tuple[object, Tools] | None = None
        self._threads = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="ctxkit-call")
        self._lock, self._must_clear, self._window = threading.Lock(), False, ""

    def submit(self, name: str, arguments: Mapping[str, object] | None, cancellation: Cancellation) -> Future[str]:
        if name == "window_cleared":  # A call that is sent just after it may be the first to get a thread.
            self.forget()
        return self._threads.submit(cancellation.run, lambda: self._call(name, arguments))

    def abandon(self, cancellation: Cancellation) -> None:
        """Stop a call whose reply the client will not see. The session may already count its code as given."""
        cancellation.cancel()
        self.forget()

    def forget(self) -> None:
        self._must_clear = True

    def enter_window(self, window: str) -> None:
        """For a client that says which of its model's windows a call comes from."""
        if window != self._window:
            self._window, self._must_clear = window, True

    def _call(self, name: str, arguments: Mapping[str, object] | None) -> str:
        try:
            tools = self._tools()
        except (CtxkitError, OSError) as error:
            return error_reply(
                f"{error} Tell the user, who can name the project with `ctxkit serve --repo DIR` in this "
                "server's settings. Until then use your other tools."
            )
        reply, budget = tools.call(name, arguments), self._workspace.max_budget
        # The session fits code. This fits the rest, such as lists of hits, and replies with very long notes.
        while self.most_bytes and (size := len(reply.encode(errors="replace"))) > self.most_bytes:
            if budget == LEAST_BUDGET or BUDGET.name not in (each.name for each in VERBS[name].parameters):
                self.forget()
                return (
                    reply.encode(errors="replace")[: self.most_bytes - 30].decode(errors="ignore")
                    + "\n[The rest is cut.]\n"
                )
            if name not in ("search", "recall"):
                tools.call("window_cleared")  # It has noted code that will not be sent.
            budget = max(min(budget, size // 3) * self.most_bytes // size * 9 // 10, LEAST_BUDGET)
            reply = tools.call(name, {**(arguments or {}), BUDGET.name: budget})
        return reply

    def _tools(self) -> Tools:
        from ctxkit.mcp.fitting import FittedSession

        with holding(self._lock):
            repository, most_bytes = self._workspace.repository(self.folder), self.most_bytes
            if self.subagents or not self._session or self._session[0] != (repository, most_bytes):
                session = FittedSession(repository, most_bytes and most_bytes - _BYTES_FOR_NOTES)
                self._session = (repository, most_bytes), Tools(session, max_budget=self._workspace.max_budget)
            if self._must_clear:
                self._must_clear = False
                self._session[1].call("window_cleared")
            return self._session[1]
