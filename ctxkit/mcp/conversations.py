"""What ctxkit does at each event of an agent's conversation: forget what it has sent, or add a little context."""

import contextlib
import re
import threading
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxkit.api.tools import MAX_BUDGET
from ctxkit.mcp.agents import HOOK_BYTES, Moment
from ctxkit.mcp.caller import Caller
from ctxkit.mcp.hook import HookEvent
from ctxkit.mcp.workspace import Workspace
from ctxkit.records import Pack
from ctxkit_indexers.errors import UsageError

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository

_BRIEF_TOKENS, _MAP_TOKENS, _PACK_TOKENS = 700, 800, 2000
_MOST_CONVERSATIONS = 32
_OPENS_A_WINDOW = ("start", "compact", "subagent")
_BYTES_FOR_HEADINGS = 700
_LEAST_CONFIDENCE = 0.4
_LEAST_TOPIC_WORDS, _LEAST_TOPIC_WORDS_OF_A_QUESTION = 4, 2
_ASKS_ABOUT_CODE = re.compile(r"(?:where|how|which|why (?:is|are|does))\b", re.IGNORECASE)
_NOT_A_REQUEST = re.compile(r"/[\w:-]+(?:\s|$)|<[\w-]+-(?:notification|reminder|message)\b")
"""A slash command, or what an agent says to itself."""

_OPENING = (
    "ctxkit has indexed this repository. To find or understand code, call its pack tool before grep or reading files.\n"
)
_BEFORE_PACK = "ctxkit found this code for the prompt, as it is on disk now. Call its pack tool if you need more.\n"


class Conversations:
    """A server's side of its agent's hooks."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self._workspace, self._caller = workspace, caller
        self._known: dict[tuple[str, str], _Conversation] = {}
        self._latest = ""
        self._lock = threading.Lock()

    def answer(self, message: Mapping[str, Any]) -> str | None:
        """The text to add, or None if the event is about a folder that this server does not serve."""
        try:
            event = HookEvent(**message)
            conversation = self._note(event)
            if not self._workspace.is_related(event.folder) and not self._is_in_use(event.folder):
                return None
            folder = self._caller.folder if self._is_in_use(event.folder) else None
            if self._workspace.is_related(event.folder):
                folder = self._workspace.folder_for([event.folder])
            if event.moves_server and not event.subagent:
                self._caller.folder = folder
            if not event.takes_text:
                return ""
            text = conversation.context(self._workspace.repository(folder), event)
            if event.moment == "subagent" and folder != self._caller.folder:
                text += "ctxkit's tools read another worktree than yours. Check their code against your own files.\n"
            return text
        except Exception:  # The hook adds nothing, and the agent's log of this server has the cause.
            traceback.print_exc()
            return ""

    def _is_in_use(self, folder: str) -> bool:
        """Whether the client's roots have led there."""
        return bool(self._caller.folder and Path(folder).resolve().is_relative_to(self._caller.folder))

    def _note(self, event: HookEvent) -> "_Conversation":
        """The tools cannot tell who calls them, so they forget whenever another reader may have taken over."""
        key = event.conversation, event.subagent
        with self._lock:
            if event.moment not in ("prompt", "edit") or event.conversation != self._latest:
                self._caller.forget()
            self._latest = event.conversation
            if event.moment == "subagent":
                self._caller.subagents.add(event.subagent)
            elif event.moment == "forget":
                self._caller.subagents.discard(event.subagent)
            found = self._known.pop(key, None)
            if not found or event.moment not in ("prompt", "edit"):
                found = _Conversation(event.moment, found)
            self._known[key] = found
            if len(self._known) > _MOST_CONVERSATIONS:
                del self._known[next(iter(self._known))]
            return found


def answer_alone(event: HookEvent, config: str | None) -> str:
    """For a hook that finds no server, as when a conversation starts before its server has."""
    from ctxkit_indexers.source import checkout_around

    checkout = None if event.is_pinned else checkout_around(event.folder)
    workspace = Workspace([checkout.top if checkout else event.folder], config, MAX_BUDGET, watches=False)
    with contextlib.closing(workspace):
        return _Conversation(event.moment).context(workspace.repository(), event)


class _Conversation:
    """What the hooks have told one window. The tools keep their own account, since a hook's text may be dropped."""

    def __init__(self, moment: Moment, earlier: "_Conversation | None" = None) -> None:
        inherited = earlier._unanswered if earlier else None
        self._unanswered: Moment | None = moment if moment in _OPENS_A_WINDOW else inherited
        """The event that is owed the brief. If it takes no text, or its hook gives up, the next event gets that."""
        self._repository: Repository | None = None
        self._lock = threading.Lock()

    def context(self, repository: "Repository", event: HookEvent) -> str:
        from ctxkit.mcp.edits import EditWatch
        from ctxkit.mcp.fitting import FittedSession

        with self._lock:
            if repository is not self._repository:
                self._repository, self._edits = repository, EditWatch(repository)
                self._session = FittedSession(repository, HOOK_BYTES - _BYTES_FOR_HEADINGS, is_worth_adding)
            text = _within_limit(self._pieces(repository, event))
            if time.time() > event.deadline:
                self._repository = None  # The hook has given up, so nothing of this counts as told.
            elif _OPENING in text:
                self._unanswered = None
            return text

    def _pieces(self, repository: "Repository", event: HookEvent) -> Iterator[str]:
        from ctxkit.api.methods import Project
        from ctxkit.mcp.fitting import Unwanted

        if event.moment == "prompt" and is_about_code(event.prompt):
            with contextlib.suppress(Unwanted, UsageError):
                style: Any = "markdown" if event.avoids_angles else None
                pack = self._session.pack(event.prompt, _PACK_TOKENS, format=style, leads=True)
                yield _BEFORE_PACK + pack.text
        if event.moment == "edit":
            yield from self._edits.news(event)
        if self._unanswered:
            brief = ""
            with contextlib.suppress(UsageError):  # Several repositories have no memories.
                brief = Project.of(repository).memory().brief(budget=_BRIEF_TOKENS)
            yield f"{_OPENING}\n{brief}" if brief else _OPENING
        if self._unanswered == "start":
            yield repository.map(budget=_MAP_TOKENS).text


def is_about_code(prompt: str) -> bool:
    """A pack's confidence takes for granted that some code is needed, so it is high for "go on" and "yes" too."""
    from ctxkit.pack.questions import topic_words
    from ctxkit.retrieve.query import MOST_CHARACTERS, analyse

    if not prompt or len(prompt) > MOST_CHARACTERS or prompt.isalpha() or _NOT_A_REQUEST.match(prompt):
        return False
    query = analyse(prompt)
    if query.places or query.frames or any(mention.as_code for mention in query.mentions):
        return True
    least = _LEAST_TOPIC_WORDS_OF_A_QUESTION if _ASKS_ABOUT_CODE.match(prompt) else _LEAST_TOPIC_WORDS
    return len(topic_words(query)) >= least


def is_worth_adding(pack: Pack) -> bool:
    """Whether a pack for a prompt is so likely to help that it should be added unasked."""
    return bool(pack.spans) and (pack.confidence or 0) >= _LEAST_CONFIDENCE


def _within_limit(pieces: Iterable[str]) -> str:
    """A piece is never cut. The first matters most, and one that does not fit is left out."""
    text = ""
    for piece in filter(None, pieces):
        longer = f"{text}\n{piece}" if text else piece
        text = longer if len(longer.encode(errors="replace")) <= HOOK_BYTES else text
    return text
