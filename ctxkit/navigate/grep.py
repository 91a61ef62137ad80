"""The lines that match a regular expression, found in linear time, inside their enclosing signatures."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import re2

from ctxkit.arguments import whole_number
from ctxkit.engine import Engine
from ctxkit.navigate.code import LONGEST_LINE, Code, Plan, Shown, Step, summary_then
from ctxkit.retrieve.scope import skipped_files
from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import counted, printable, show
from ctxkit_indexers.source import Skip, lines_of, path_filter, to_text

_LONGEST_PATTERN = 10_000
_LONGEST_SIGNATURE = 3
_MATCHES_OF_A_TURN = 10
"""Files of one role take turns, so that a file full of matches cannot crowd out the others."""
_MOST_CHARACTERS_OF_A_TOKEN = 5
_NAMES_SHARE = 0.2
"""Of the budget, about the most that goes to naming the files that were cut."""
_CHARACTERS_OF_A_NAME_TOKEN = 3
_NOT_IN_A_WORD = rb"[^\pL\pN_]"
_REST_OF_THE_LINE = rb"\C*?$\C"
"""With its line break, so that no line is found twice. `\\C` is any byte."""
_QUOTATION = re.compile(rb"\\Q(.*?)(?:\\E|$)|\\.")
_ESCAPE = re.compile(r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|.)|\(\?P?<\w+>|\(\?[a-zA-Z-]+")
"""Parts of a pattern whose capitals are syntax, and so say nothing about the case that is wanted."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_GLOBS = 1000

_texts: WeakKeyDictionary[Engine, dict[tuple[bytes, tuple[int, ...]], bytes]] = WeakKeyDictionary()
"""What was searched before, by each file's digest and withheld lines. Reading would take longer than matching."""


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str
    literal: bool
    ignore_case: bool
    smart_case: bool
    word: bool

    def matcher(self) -> Callable[[bytes], Iterator[int]]:
        """A function from a text to the numbers of its matching lines."""
        if not isinstance(self.text, str) or "\n" in self.text or len(self.text) > _LONGEST_PATTERN:
            raise UsageError(f"give a pattern of one line, under {_LONGEST_PATTERN:,} characters: {show(self.text)}.")
        letters = self.text if self.literal else _ESCAPE.sub("", self.text)
        options = re2.Options()
        options.never_nl, options.never_capture, options.log_errors = True, True, False
        options.case_sensitive = not (self.ignore_case or (self.smart_case and letters == letters.lower()))
        source = self.text.encode(errors="replace")
        source = re2.escape(source) if self.literal else source
        # A quotation may be left open, and would then take in what follows the pattern.
        whole = b"(?:%b)" % _QUOTATION.sub(lambda part: part[0] if part[1] is None else re2.escape(part[1]), source)
        whole = b"(?:^|%b)%b(?:%b|$)" % (_NOT_IN_A_WORD, whole, _NOT_IN_A_WORD) if self.word else whole
        try:
            # The bare pattern finds the first line, because RE2 skips ahead quickly only to a literal at its start.
            search = re2.compile(b"(?m)" + source, options).search
            to_line_ends = re2.compile(b"(?m)" + whole + _REST_OF_THE_LINE, options).finditer
        except re2.error as error:
            cause = printable(error.args[0].decode(errors="replace").replace("(?m)", ""))[:200]
            raise UsageError(
                f"the pattern is not a valid regular expression ({cause}). There is no look-around or backreference. "
                "Escape its special characters, or search for it as a literal (the option `literal`)."
            ) from None

        def matching_lines(text: bytes) -> Iterator[int]:
            line, counted_to, first = 1, 0, search(text)
            for found in to_line_ends(text, text.rfind(b"\n", 0, first.start()) + 1) if first else ():
                at = found.span()[0]
                line, counted_to = line + text.count(b"\n", counted_to, at), at
                yield line

        return matching_lines


def files_filter(code: Code, paths: Sequence[str], include: list[str], exclude: list[str]) -> Callable[[str], bool]:
    """Whether a path is searched. As in ripgrep, a glob may hold `{a,b}`, and one that starts with `!` excludes."""
    places = [code.path_of(path) for path in paths]
    for place in places:
        if place != "." and not code.files_under(place):
            code.file_at(place)  # Says why it cannot be searched.
    prefixes = tuple("" if place == "." else place + "/" for place in places) or ("",)
    exclude = [*exclude, *(glob[1:] for glob in include if glob.startswith("!"))]
    allowed = path_filter(_expanded([glob for glob in include if not glob.startswith("!")]), _expanded(exclude))
    return lambda path: (path + "/").startswith(prefixes) and allowed(path)


def _expanded(globs: list[str]) -> list[str]:
    at = 0
    while at < len(globs):
        if len(globs) > _MOST_GLOBS:
            raise UsageError(f"there are over {_MOST_GLOBS:,} globs. Give fewer, or wider ones.")
        if found := _BRACES.search(glob := globs[at]):
            globs[at : at + 1] = [glob[: found.start()] + one + glob[found.end() :] for one in found[1].split(",")]
        else:
            at += 1
    return globs


def plan_grep(code: Code, pattern: Pattern, wanted: Callable[[str], bool], before: int, after: int) -> Plan:
    before, after = (whole_number(lines, "the context", 0) for lines in (before, after))
    heading, matches = _search(code, pattern, wanted)
    paths, roles = code.snapshot.files.paths, {file: code.standing(file)[0] for file in matches}
    turns = [(file, at) for file, lines in matches.items() for at in range(0, len(lines), _MATCHES_OF_A_TURN)]
    turns.sort(key=lambda turn: (roles[turn[0]], turn[1]))
    # Only about as many steps are made as could fit. The other matches are only counted.
    steps, long, unmade = list[Step](), list[Step](), Counter[str]()
    room = float(code.budget)
    for file, at in turns:
        lines = matches[file][at : at + _MATCHES_OF_A_TURN]
        if room < 0:
            unmade[paths[file]] += len(lines)
            continue
        for line in lines:
            text = "".join(code.lines(file)[line - 1 : line])
            step = Step("matching lines", paths[file], _shown(code, file, line, before, after))
            (long if len(text) > LONGEST_LINE else steps).append(step)
            room -= 0 if len(text) > LONGEST_LINE else len(text.strip()) / _MOST_CHARACTERS_OF_A_TOKEN + 3

    def left_out(rest: Sequence[Step]) -> str:
        return _cut_files(Counter(step.path for step in rest if step.path) + unmade, code.budget)

    last = [Step("notes", note=_cut_files(unmade, code.budget))] if unmade else []
    return Plan(heading, steps + long + last, left_out)


def plan_grep_files(code: Code, pattern: Pattern, wanted: Callable[[str], bool], with_counts: bool) -> Plan:
    heading, matches = _search(code, pattern, wanted)
    paths = code.snapshot.files.paths
    rows = [f"{paths[file]}:{len(lines)}" if with_counts else paths[file] for file, lines in matches.items()]
    return Plan(heading, [Step("files", note=row) for row in rows], summary_then("Raise the budget, or narrow it."))


def _search(code: Code, pattern: Pattern, wanted: Callable[[str], bool]) -> tuple[str, dict[int, list[int]]]:
    """A heading, and the matching lines of each file, source first."""
    snapshot, matching_lines = code.snapshot, pattern.matcher()
    files = [file for file, path in enumerate(snapshot.files.paths) if wanted(path)]
    if not files and len(snapshot.files):
        warn("files", "the paths and globs leave no file. Globs are written as in a .gitignore.")
    matches, withheld = {}, 0
    for file, text in _texts_of(code, until_cancelled(files)):
        secrets = frozenset(snapshot.entries[file].secrets)
        withheld += len(secrets)
        if lines := [line for line in matching_lines(text) if line not in secrets]:
            matches[file] = lines
    total, searched = sum(map(len, matches.values())), counted(len(files), "files")
    heading = f"{counted(total, 'matching lines')} in {len(matches):,} of {searched}."
    skipped = sum(path not in snapshot.files.ids and wanted(path) for path in skipped_files(code.reading.fresh))
    unseen = [counted(count, noun) for count, noun in ((skipped, "skipped files"), (withheld, "secret lines")) if count]
    heading = (heading if total else f"No match in {searched}.") + f" Not searched: {', '.join(unseen)}." * bool(unseen)
    return heading, {file: matches[file] for file in sorted(matches, key=code.standing)}


def _texts_of(code: Code, files: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    """As UTF-8, with `\\n` after every line, and with withheld lines emptied, so that no pattern can probe them."""
    entries, known = code.snapshot.entries, _texts.setdefault(code.engine, {})
    for file in files:
        entry = entries[file]
        if (text := known.get(key := (entry.digest, entry.secrets))) is None:
            data = code.engine.index.disk.read(code.snapshot.files.paths[file])
            if isinstance(data, Skip) or digest_of(data) != entry.digest:
                lines = list(code.lines(file))  # The reading notices the change, and the reply starts again.
                if not lines:
                    continue
            else:
                lines = lines_of(to_text(data, entry.encoding))
            for line in entry.secrets:
                lines[line - 1] = ""
            text = known[key] = "\n".join([*lines, ""]).encode(errors="replace")
        yield file, text
    if len(known) > len(entries):
        for key in set(known) - {(entry.digest, entry.secrets) for entry in entries}:
            known.pop(key, None)  # Another thread may have been first.


def _shown(code: Code, file: int, line: int, before: int, after: int) -> list[Shown]:
    units = code.snapshot.units_between(file, line, line)
    shown = code.excerpt(units[0], line, line, "match") if units else [Shown(file, line, line, "body", "match")]
    shown = [_shortened(code, each) if each.end - each.start >= _LONGEST_SIGNATURE else each for each in shown]
    return [*shown, Shown(file, max(line - before, 1), line + after, "body", "match")] if before or after else shown


def _shortened(code: Code, signature: Shown) -> Shown:
    """Up to the line that opens its list of parameters, if one does."""
    lines = enumerate(code.lines(signature.file)[signature.start - 1 : signature.end], signature.start)
    opening = (number for number, text in lines if text.endswith("(") and not text.lstrip().startswith("@"))
    return replace(signature, end=next(opening, signature.end))


def _cut_files(counts: Mapping[str, int], budget: int) -> str:
    names, room = [], _NAMES_SHARE * budget * _CHARACTERS_OF_A_NAME_TOKEN
    for path, count in counts.items():
        if (room := room - len(name := f"{path} ({count})")) < 0:
            break
        names.append(name)
    if names and len(names) < len(counts):
        names.append(f"and {len(counts) - len(names):,} more")
    total = f"{counted(sum(counts.values()), 'matching lines')} in {counted(len(counts), 'files')}"
    listed = f": {', '.join(names)}" if names else ""
    return f"Left out: {total}{listed}. Raise the budget, narrow the search, or ask for counts."
