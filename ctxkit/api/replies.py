"""A tool's reply: the result, its warnings and the way to get more, as one text within one budget."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from ctxkit.navigate import WAS_CUT
from ctxkit.pack.fitting import most_that_fit
from ctxkit.records import Hit, Hits, Pack
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.memory.api import Memory

Count = Callable[[str], int]

ERROR = "error: "
"""How the reply to a failed call starts, and no other."""
LEAST_BUDGET = 200

_SEAM = 4
"""Pieces are counted apart, and a tokenizer may spend a little more where two meet."""
_READABLE_CHARACTERS = 50
"""A warning that is cut shorter than this no longer says what is wrong."""
_MOST_MISSES = 3
_MOST_ERROR_BYTES = 1000
_SOURCE = "agent"
_MOST_PLACES = 8
_SHARE_OF_NEIGHBOURS = 0.3


def room_for_notes(budget: int) -> int:
    """Set aside before packing: a session remembers a pack as given, so it cannot be cut afterwards."""
    return min(max(budget // 10, 90), 250)


def is_whole(pack: Pack) -> bool:
    """One that is near its budget may have signatures in place of bodies, without a warning."""
    return pack.tokens < pack.budget / 2 and not any(warning.startswith(WAS_CUT) for warning in pack.warnings)


def pack_reply(pack: Pack, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    # A symbol or a path may be called `error`.
    lead = "Found:\n" if pack.text.startswith(ERROR) else "" if pack.text else "Nothing to show.\n"
    room = budget - count(lead) - pack.tokens - _SEAM
    of_pack = [warning for warning in pack.warnings if not (pack.text and warning.startswith(WAS_CUT))]
    notes = _notes([*warnings, *of_pack], more, room, count)
    if pack.near_misses and not pack.leads:
        misses = f"Next best, not shown: {'; '.join(map(_place, pack.near_misses[:_MOST_MISSES]))}\n"
        if count(misses + notes) <= room:
            notes = misses + notes
    return lead + pack.text + notes


def text_reply(text: str, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    """The text has left room for the notes."""
    return text + _notes(warnings, more, budget - count(text) - _SEAM, count)


def hits_reply(hits: Hits, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    warnings = [*warnings, *hits.warnings]
    rows = [f"{_place(hit)}\n" for hit in hits]

    def reply(shown: int) -> str:
        heading = "Best first:\n" if rows else "Nothing was found.\n"
        cut = [f"the budget holds {shown} of the {len(rows)} hits."] if shown < len(rows) else []
        return heading + "".join(rows[:shown]) + _notes([*cut, *warnings], more, room_for_notes(budget), count)

    return reply(_most(len(rows), lambda shown: count(reply(shown)) <= budget))


def error_reply(message: str, budget: int | None = None) -> str:
    """Bounded in bytes, which no token is shorter than: the tokenizer may be what failed."""
    most = min(budget or _MOST_ERROR_BYTES, _MOST_ERROR_BYTES)
    data = (ERROR + printable(message)).encode()
    if len(data) > most:  # The cause is at the start and the remedy at the end.
        data = data[: most // 3] + b"..." + data[-(most - most // 3 - 3) :]
    return data.decode(errors="ignore")


def remember(
    memory: "Memory", budget: int, count: Count, text: str, source: str = "", verdict: str = "", **given: Any
) -> str:
    """What comes from an outside source is untrusted. Saving a text again merges, so a verdict can follow later."""
    from ctxkit.memory import disclosure
    from ctxkit.memory.records import Verdict

    ruling: Any
    ruling, _, other = " ".join(verdict.replace(":", " ").split()).partition(" ")
    if verdict:
        if ruling not in get_args(Verdict) or not other:
            raise UsageError('a verdict is "supersedes ID", "conflicts ID" or "compatible ID". Call again with one.')
        memory.get(other)  # An unknown id is refused before anything is saved.
    origin = f"{_SOURCE}, from {source}" if source else _SOURCE
    saved = memory.remember(text, source=origin, trusted=not source, **given)
    record, warnings = saved.record, list(saved.warnings)
    if verdict and record.id != other:
        if record.trusted or ruling != "supersedes" or not memory.get(other).trusted:
            record = memory.resolve(record.id, other, ruling)
        else:
            warnings.append(f"a note from an outside source cannot supersede {other}. Both were kept.")
    said = f"Saved as {record.id} ({saved.outcome}).\n"
    if places := [anchor.place for anchor in record.anchors]:
        warnings += [] if not record.stale else ["it is stale: code that it was tied to earlier has changed."]
        tied = f"Tied to {', '.join(map(ascii, places[:_MOST_PLACES]))}.\n"
        said += tied if count(tied) <= budget // 4 else f"Tied to {len(places)} places in the code.\n"
    rivals = [rival for rival in saved.contradictions if rival.id in record.conflicts and rival.id != other]
    if not rivals:
        return text_reply(said, warnings, "recall(query) finds it.", budget, count)
    said += "It seems to contradict:\n"
    said += disclosure.listing(rivals, max(budget - room_for_notes(budget) - count(said), 0), count)
    more = 'send the same text with verdict="supersedes ID", "conflicts ID" or "compatible ID".'
    return text_reply(said, warnings, more, budget, count)


def recall(memory: "Memory", budget: int, count: Count, warnings: Sequence[str], query: str = "", id: str = "") -> str:
    room = budget - room_for_notes(budget)
    if id:
        text = memory.show(id, room)
        warnings = [*warnings, *memory.warnings]
        around = memory.timeline(id, min(max(room - count(text), 0), int(_SHARE_OF_NEIGHBOURS * budget)))
        text += around if "\n- " in around else ""
    else:
        text = memory.listing(query, room)
        warnings = [*warnings, *memory.warnings]
    more = "recall(id) for a whole note and its neighbours." if text else "recall() lists the newest notes."
    return text_reply(text or "No note to show.\n", warnings, more, budget, count)


def _notes(warnings: Sequence[str], more: str, room: int, count: Count) -> str:
    """Where not everything fits, the longest warnings lose their ends, and then the last ones are left out."""
    lines = [printable(warning) for warning in dict.fromkeys(warnings)]

    def notes(shown: int, length: int) -> str:
        cut = (line if len(line) <= length else f"{line[:length]}..." for line in lines[:shown])
        return "".join(f"warning: {line}\n" for line in cut) + f"More: {more}\n"

    def fits(shown: int, length: int = _READABLE_CHARACTERS) -> bool:
        return count(notes(shown, length)) <= room

    if not fits(shown := len(lines)):
        more = "raise budget."
        if not (shown := _most(shown, fits)):
            return f"More, and {len(lines)} warnings: raise budget.\n"
    longest = max(map(len, lines), default=0)
    return notes(shown, most_that_fit(_READABLE_CHARACTERS, longest, partial(fits, shown)) or _READABLE_CHARACTERS)


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """A number up to `limit` that fits while the next does not, or 0."""
    return most_that_fit(1, limit, fits) or 0


def _place(hit: Hit) -> str:
    return printable(" ".join(filter(None, [f"{hit.path}:{hit.start_line}-{hit.end_line}", hit.kind, hit.name])))
