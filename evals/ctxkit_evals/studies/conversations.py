"""Read dialogues and the questions about them, in LoCoMo's or LongMemEval's format, from JSON or a zip."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec

from ctxkit_indexers.errors import CtxkitError


@dataclass(frozen=True, slots=True)
class DialogueTurn:
    id: str
    text: str
    time: datetime


@dataclass(frozen=True, slots=True)
class DialogueQuestion:
    text: str
    category: str
    evidence: frozenset[str]
    """The ids of the turns that hold the answer. A question without any cannot be scored."""
    unknown_evidence: int = 0
    """How many of its labels name no turn."""


@dataclass(frozen=True, slots=True)
class Dialogue:
    name: str
    turns: tuple[DialogueTurn, ...]
    questions: tuple[DialogueQuestion, ...]


# The LoCoMo and LongMemEval formats. Each reader raises ValueError, saying what is wrong and where.

_T = TypeVar("_T")
_SESSION = re.compile(r"session_(\d+)")
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")
"""Wider than a turn's id: the public file has labels such as "D8:6; D9:17", "D:11:26" and "D30:05"."""
_WEEKDAY = re.compile(r" \(\w+\)")


class _LocomoTurn(msgspec.Struct):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _LocomoQuestion(msgspec.Struct):
    question: str
    evidence: list[str]
    category: int | str = "none"


class _Message(msgspec.Struct):
    role: str
    content: str
    has_answer: bool = False


class _LongMemEval(msgspec.Struct):
    question_id: str
    question: str
    haystack_dates: list[str]
    haystack_sessions: list[list[_Message]]
    question_type: str = "none"


def conversation_of(entry: object, name: str) -> Dialogue:
    if isinstance(entry, dict) and "qa" in entry:
        return _locomo(entry, name)
    if isinstance(entry, dict) and "haystack_sessions" in entry:
        return _long_mem_eval(msgspec.convert(entry, _LongMemEval))
    raise ValueError('it has neither "qa", as in LoCoMo, nor "haystack_sessions", as in LongMemEval')


def _locomo(entry: dict[str, Any], name: str) -> Dialogue:
    # The zipped release has the sessions beside the questions; the single JSON file has them one level down.
    sessions = _field(entry, "conversation", dict[str, Any]) if "conversation" in entry else entry
    turns: dict[str, DialogueTurn] = {}
    for key in sorted(filter(_SESSION.fullmatch, sessions), key=lambda key: (len(key), key)):
        time = _time(_field(sessions, f"{key}_date_time", str), "%I:%M %p on %d %B, %Y", "1:56 pm on 8 May, 2023")
        for said in _field(sessions, key, list[_LocomoTurn]):
            if said.dia_id in turns:
                raise ValueError(f'two turns have the id "{said.dia_id}"')
            picture = f" [shares {said.blip_caption}]" if said.blip_caption else ""
            turns[said.dia_id] = DialogueTurn(said.dia_id, f"{said.speaker}: {said.text}{picture}", time)
    if not turns:
        raise ValueError('it has no turns under "session_1" or the like')
    questions = []
    for asked in _field(entry, "qa", list[_LocomoQuestion]):
        named = {each for label in asked.evidence for each in ([label] if label in turns else _ids_in(label))}
        known = frozenset(named & turns.keys())
        questions.append(DialogueQuestion(asked.question, str(asked.category), known, len(named - known)))
    return Dialogue(str(entry.get("sample_id", name)), tuple(turns.values()), tuple(questions))


def _ids_in(label: str) -> list[str]:
    return [f"D{int(session)}:{int(turn)}" for session, turn in _TURN_ID.findall(label)] or [label]


def _long_mem_eval(entry: _LongMemEval) -> Dialogue:
    if len(entry.haystack_dates) != len(entry.haystack_sessions):
        raise ValueError('"haystack_dates" and "haystack_sessions" differ in length')
    turns, evidence = [], set()
    for session, (date, messages) in enumerate(zip(entry.haystack_dates, entry.haystack_sessions, strict=True), 1):
        time = _time(_WEEKDAY.sub("", date), "%Y/%m/%d %H:%M", "2023/05/20 (Sat) 02:21")
        for number, message in enumerate(messages, 1):
            turns.append(DialogueTurn(f"D{session}:{number}", f"{message.role}: {message.content}", time))
            if message.has_answer:
                evidence.add(turns[-1].id)
    if entry.question_id.endswith("_abs"):  # The format's mark for a question that the history cannot answer.
        evidence.clear()
    question = DialogueQuestion(entry.question, entry.question_type, frozenset(evidence))
    return Dialogue(entry.question_id, tuple(turns), (question,))


def _field(entry: dict[str, Any], key: str, kind: type[_T]) -> _T:
    if key not in entry:
        raise ValueError(f'"{key}" is missing')
    try:
        return msgspec.convert(entry[key], kind)
    except msgspec.ValidationError as error:
        raise ValueError(f'in "{key}": {error}') from error


def _time(text: str, pattern: str, example: str) -> datetime:
    try:
        return datetime.strptime(text, pattern).replace(tzinfo=UTC)
    except ValueError:
        raise ValueError(f'the date "{text}" is not written like "{example}"') from None


MOST_BYTES = 4 * 2**30
"""Of JSON, once unzipped. It is read whole."""
_REMEDY = "Give a LoCoMo- or LongMemEval-format file, as JSON or zipped."


def load_conversations(path: Path) -> list[Dialogue]:
    try:
        found = [each for where, stem, content in _documents(path) for each in _parsed(where, stem, content)]
    except OSError as error:
        raise CtxkitError(f"{path} cannot be read ({error.strerror or error}). {_REMEDY}") from error
    # RuntimeError: encrypted, or an odd method. ValueError: a damaged name or offset.
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError) as error:
        raise CtxkitError(f"{path} cannot be unzipped ({error}). {_REMEDY}") from error
    if not found:
        raise CtxkitError(f"{path} holds no conversation. {_REMEDY}")
    return found


def _documents(path: Path) -> Iterator[tuple[str, str, bytes]]:
    if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        _check_size(path, path.stat().st_size)
        yield str(path), path.stem, path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(member.filename): member for member in archive.infolist()}
        # macOS adds a hidden twin of each file.
        names = sorted(name for name in members if name.suffix.lower() == ".json" and not name.name.startswith("."))
        _check_size(path, sum(members[name].file_size for name in names))
        for name in names:
            yield f"{path}: {name}", name.stem, archive.read(members[name])


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise CtxkitError(f"{path} holds {size:,} bytes of JSON, over the limit of {MOST_BYTES:,}. Split it.")


def _parsed(where: str, stem: str, content: bytes) -> Iterator[Dialogue]:
    try:
        document = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError) as error:
        raise CtxkitError(f"{where} is not JSON ({error}). {_REMEDY}") from error
    is_list = isinstance(document, list)
    for number, entry in enumerate(document if is_list else [document], 1):
        try:
            yield conversation_of(entry, f"{stem}-{number}" if is_list else stem)
        except ValueError as error:
            raise CtxkitError(f"{where}{f', entry {number}' if is_list else ''}: {error}. {_REMEDY}") from error
