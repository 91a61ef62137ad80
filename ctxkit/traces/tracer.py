"""Log an open repository's packs, and take reports of what was needed."""

import os
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ctxkit.engine import PackResult
from ctxkit.records import Pack, Span
from ctxkit.retrieve.scope import relative_path
from ctxkit.traces.log import SECRET_MARK, Lines, Log, Need, NeedsReport, Trace, without_secrets
from ctxkit.traces.trees import Trees
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather, messages, warn
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import SourceRules
from ctxkit_indexers.system import leads_out

_PLACE = re.compile(r"(?P<path>.+?):(?:(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?|(?P<symbol>(?:[^\W\d]|\$)[^\s/\\]*))")


class Tracer:
    """Not safe across threads: its repository takes turns."""

    def __init__(self, root: Path, rules: SourceRules) -> None:
        self._root, self._log, self._trees = root, Log(root), Trees(root, rules)
        self.last: str | None = None
        """The id of the last pack."""
        self._noted: tuple[str, PackResult] | None = None

    def note(self, query: str, result: PackResult) -> None:
        """How a pack was made. A session may make it again, smaller, so it is not logged yet."""
        self._noted = query, result

    def logged(self, pack: Pack) -> Pack:
        """Log the pack that was noted last, if any. A log that cannot be written costs a warning, not the pack."""
        if not self._noted:
            return pack
        (query, result), self._noted = self._noted, None
        self.last = secrets.token_hex(4)  # Even if it is not written, or a report would go to the pack before.
        with gather() as notices:
            try:
                tree, copies = self._trees.describe(result.ranking.snapshot, {span.path for span in pack.spans})
                trace = Trace(
                    id=self.last,
                    time=datetime.now(UTC).isoformat(timespec="seconds"),
                    query=_as_logged(query),
                    budget=pack.budget,
                    tokens=pack.tokens,
                    spans=_lines(pack.spans),
                    milliseconds=result.milliseconds,
                    tree=tree,
                    strategy=result.strategy,
                    tokenizer=pack.tokenizer,
                    loaded=_lines(pack.loaded),
                )
                self._log.append(trace, copies)
            except OSError as error:
                warn("trace", f"this pack was not traced: {self._cannot_write(error)}")
        return replace(pack, warnings=(*pack.warnings, *messages(notices)))

    def report(self, places: str | Sequence[str], name: str | None) -> Trace:
        """On the pack with that id or query; or else on this tracer's last; or else on the log's last."""
        places = [places] if isinstance(places, str) else places
        if not places:
            raise UsageError("no code is named. Give one or more places, as path:10-25 or path:Name.")
        try:
            trace = self._log.read().find(_as_logged(name) if name else self.last)
            needs = tuple(dict.fromkeys(self._need(place, trace) for place in places))
            self._log.append(NeedsReport(trace.id, "agent", needs))
        except OSError as error:
            raise CtxkitError(f"the report was not saved: {self._cannot_write(error)}") from None
        return trace

    def _need(self, place: object, trace: Trace) -> Need:
        if not isinstance(place, str) or not (match := _PLACE.fullmatch(place.strip())):
            raise UsageError(f"{show(place)} is not a place. Write path:10-25, path:10 or path:Name.")
        path = relative_path(self._root, match["path"])
        known = path in trace.tree.uncommitted or any(span.path == path for span in trace.spans)
        if leads_out(Path(path)) or not (known or os.path.isfile(self._root / path)):
            raise UsageError(f"there is no file {show(path)} in the repository. Give its path from the root.")
        if match["symbol"]:
            return Need(path, symbol=match["symbol"])
        start, end = int(match["start"]), int(match["end"] or match["start"])
        if not 1 <= start <= end:
            raise UsageError(f"{show(place)} names no lines. Count from 1, and put the first line first.")
        return Need(path, run=(start, end))

    def _cannot_write(self, error: OSError) -> str:
        reason = error.strerror or "another process holds its lock"
        return f"{self._log.folder} cannot be written ({reason}). CTXKIT_DATA_DIR names another folder."


def _as_logged(query: str) -> str:
    return without_secrets(query.encode(errors="replace").decode(), mark=SECRET_MARK)


def _lines(spans: Iterable[Span]) -> tuple[Lines, ...]:
    return tuple(Lines(span.path, span.start_line, span.end_line, span.form) for span in spans)
