"""The table of verbs. A row gives a verb its command, its tool for agents and its entry in the manual.

The work is done by the method of the same name in `ctxkit.api.methods`. This module imports nothing heavy, because
`ctxkit --help` and the MCP handshake read it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array"}


@dataclass(frozen=True, slots=True)
class Definition:
    """What a model is told about a tool."""

    name: str
    description: str
    schema: Mapping[str, Any] = field(hash=False)
    """The JSON schema of its arguments."""


class Parameter(NamedTuple):
    name: str
    type: type = str
    """`str`, `int`, `bool`, or `list` for a list of texts."""
    required: bool = False
    default: object = None
    choices: tuple[str, ...] = ()
    hint: str = ""
    """What a model is told about it."""
    option: str = ""
    """With this help, the command takes it as `--name`. Otherwise it is a positional argument."""
    metavar: str | None = None
    tool_only: bool = False
    """Neither the method nor the command has it."""
    in_tool: bool = True
    """False for what an agent can do without, since every argument is paid for in every request."""
    flags: tuple[str, ...] = ()
    """Further spellings of the option."""

    def schema(self) -> dict[str, Any]:
        details = {
            "items": self.type is list and {"type": "string"},
            "enum": list(self.choices),
            "description": self.hint,
        }
        return {"type": _JSON_TYPES[self.type], **{key: value for key, value in details.items() if value}}


class Verb(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    help: str = ""
    """The help of its command. Without it, no command is made from the row."""
    gives: str = ""
    """Its entry in the table of docs/navigation.md."""
    tool: str = ""
    """The description of its tool, if it has one. Every word is paid for in every request that an agent makes."""
    more: str = ""
    """The last line of the tool's reply, which says how to get more."""
    tool_budget: int | None = None
    """The tool's default. None stands for the config's budget for a pack."""
    writes: bool = False

    @property
    def tool_parameters(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.in_tool)

    def definition(self) -> Definition:
        schema: dict[str, Any] = {
            "type": "object",
            "properties": {each.name: each.schema() for each in self.tool_parameters},
        }
        if required := [each.name for each in self.parameters if each.required]:
            schema["required"] = required
        return Definition(self.name, self.tool, schema)


BUDGET = Parameter("budget", int, option="The most tokens to print. [default: 8000]", metavar="TOKENS")
_INCLUDE = Parameter("include", list, option="Only files that match. Can be repeated.", metavar="GLOB")
_EXCLUDE = Parameter("exclude", list, option="No files that match. Can be repeated.", metavar="GLOB")
_PACKAGE = Parameter("package", option="Look in this installed dependency, not in the repository.", metavar="NAME")

_ROWS = (
    # The commands of these two are written by hand, because they have more options and other output.
    Verb(
        "pack",
        (
            Parameter("query", required=True),
            Parameter("include", list, hint="Path globs"),
            _EXCLUDE,
            Parameter("memories", bool),
            Parameter("budget", int, hint="Most reply tokens"),
        ),
        tool="Use first, instead of grep. Give a question, task, error or traceback; "
        "get the code it needs, with line numbers.",
        more="read(path, start, end) for lines left out, symbol(name) for uses",
    ),
    Verb(
        "search",
        (Parameter("query", required=True), _INCLUDE, _EXCLUDE, Parameter("limit", int), BUDGET),
        tool="Ranked locations by meaning or name, no code.",
        more="read(path, start, end) for one hit, pack(query) for the code of all, a higher limit",
        tool_budget=1000,
    ),
    Verb(
        "symbol",
        (
            Parameter("name", required=True),
            BUDGET,
            _INCLUDE._replace(in_tool=False),
            _EXCLUDE._replace(in_tool=False),
            _PACKAGE._replace(hint="Installed dependency to look in"),
            # This tool also stands for `calls`.
            Parameter("tree", choices=("callers", "callees"), tool_only=True),
            Parameter("depth", int, tool_only=True),
            Parameter("to", hint="Shortest call chain to this symbol", tool_only=True),
        ),
        help="Print where NAME is defined, and the lines that use it.\n\n"
        "NAME is bare or qualified: total, Cart.total or shop/cart.py:total.",
        gives="A name's definitions, and the lines that use it",
        tool="Definition and uses of a function, class or Class.method.",
        more="read(path, start, end) for the lines around a use",
        tool_budget=3000,
    ),
    Verb(
        "grep",
        (
            Parameter("pattern", required=True),
            Parameter("paths", list, default=(), in_tool=False),
            BUDGET,
            Parameter("literal", bool, option="PATTERN is plain text.", flags=("-F", "--fixed-strings")),
            Parameter("ignore_case", bool, option="Match in any case.", flags=("-i",)),
            Parameter("smart_case", bool, option="As -i, if PATTERN has no capital.", flags=("-S",), in_tool=False),
            Parameter("word", bool, option="Match whole words only.", flags=("-w", "--word-regexp"), in_tool=False),
            Parameter("context", int, option="Lines to show around each match.", flags=("-C",)),
            Parameter("before", int, option="Lines to show before each match.", flags=("-B",), in_tool=False),
            Parameter("after", int, option="Lines to show after each match.", flags=("-A",), in_tool=False),
            _INCLUDE._replace(flags=("-g", "--glob")),
            _EXCLUDE,
            Parameter("files", bool, option="List only the files that match.", flags=("-l",), in_tool=False),
            Parameter("count", bool, option="Count the matches in each file.", flags=("-c",)),
            _PACKAGE,
        ),
        help="Print the lines that match PATTERN, inside their signatures.\n\n"
        "PATTERN is a regular expression; put -- before one that starts with a dash. PATHS are files or folders, "
        "from the repository's root.",
        gives="The lines that match a regular expression, inside their signatures",
        tool="Lines that match a regex.",
        more="read(path, start, end) for the lines around a match, a narrower include",
        tool_budget=3000,
    ),
    Verb(
        "outline",
        (
            Parameter("path", default="."),
            # This tool also stands for `imports` and `map`, which saves an agent two definitions.
            Parameter("view", choices=("signatures", "imports", "map"), tool_only=True),
            Parameter("topic", tool_only=True),
            BUDGET,
            _PACKAGE._replace(in_tool=False),
        ),
        help="Print the signatures in a file or folder.",
        gives="A file's signatures, or a folder's entries and top-level signatures",
        tool="A file's or folder's signatures (default), a file's imports and importers, "
        "or a map of key code around any topic.",
        more="read(path, start, end) or symbol(name) for a body, a narrower path",
        tool_budget=3000,
    ),
    Verb(
        "read",
        (
            Parameter("path", required=True),
            Parameter("start", int, default=1),
            Parameter("end", int),
            BUDGET,
            _PACKAGE,
        ),
        help="Print a file's lines from START to END.",
        gives="Lines, counted from 1, both ends included",
        tool="Read a file's lines.",
        more="read(path, start, end) for other lines",
        tool_budget=4000,
    ),
    Verb(
        "imports",
        (Parameter("path", required=True), BUDGET),
        help="List what a file imports, and what imports it.",
        gives="The files that it imports, those that import it, and its import statements",
    ),
    Verb(
        "map",
        (Parameter("topic"), BUDGET),
        help="Print a map of the repository, or of the part around TOPIC.",
        gives="An overview of the repository, or of one part",
    ),
    Verb(
        "diff",
        (Parameter("range", hint="Git range; default uncommitted"), BUDGET),
        help="Print what changed, with its callers, tests and callees.\n\n"
        "RANGE is A..B, A...B or a revision to compare the working tree with; - reads a unified diff from standard "
        "input. Without it, the working tree is compared with HEAD.",
        gives="What changed, with its callers, tests and callees",
        tool="Changed code with its callers, callees and tests.",
        more="read(path, start, end) for lines left out, a narrower range",
    ),
    Verb(
        "calls",
        (
            Parameter("name", required=True),
            Parameter("to"),
            BUDGET,
            Parameter("callees", bool, option="List what NAME calls, not what calls it."),
            Parameter("depth", int, default=2, option="How many calls to follow. [default: 2]"),
        ),
        help="Print the callers of NAME, and theirs; or the shortest chain of calls from NAME to TO.",
        gives="Callers or callees to a depth, or the shortest chain of calls to another symbol",
    ),
    Verb(
        "history",
        (Parameter("target", required=True), BUDGET),
        help="List the commits that last changed TARGET, with their messages.\n\n"
        "TARGET is a symbol, a file, or lines as they are numbered on disk: shop/cart.py:10-25.",
        gives="The commits that last changed a symbol, a file or some lines, with their messages",
        tool="Commits that changed a symbol, path or path:10-25.",
        more="diff(ID~..ID) for a commit's changes",
        tool_budget=1500,
    ),
    # The rest are tools only, and `Tools` answers each in its own way.
    Verb(
        "remember",
        (
            Parameter("text", required=True),
            Parameter("kind", choices=("fact", "decision", "procedure", "episode", "preference")),
            Parameter("topic"),
            Parameter("source"),
            Parameter("verdict"),
        ),
        tool="Save a lasting fact or lesson, naming its code. Same topic updates. source: only if from outside.",
        tool_budget=800,
        writes=True,
    ),
    Verb(
        "recall",
        (Parameter("query"), Parameter("id"), BUDGET),
        tool="Search notes from earlier tasks.",
        tool_budget=1000,
    ),
    Verb(
        "window_cleared",
        (),
        tool="pack does not resend code. Call this if you no longer have it (compaction, subagent).",
    ),
    Verb(
        "report_needed",
        (
            Parameter("places", list, required=True, hint="path:Name, or path:10-25 as numbered before your edits"),
            Parameter("trace", hint="That pack's query; default the last"),
        ),
        tool="When a task is done, list the existing code it needed, whether or not pack showed it.",
        writes=True,
    ),
)
VERBS = {verb.name: verb for verb in _ROWS}


def tool_definitions(*, traced: bool) -> tuple[Definition, ...]:
    """New copies, which the caller may change. `report_needed` is listed only while tracing is on."""
    return tuple(verb.definition() for verb in VERBS.values() if verb.tool and (traced or verb.name != "report_needed"))
