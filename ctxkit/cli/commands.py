"""The commands that read a repository: `index`, `pack`, `search`, `status`, and one for each row of the verbs."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from ctxkit.api.verbs import Parameter, Verb
from ctxkit.cli import terminal
from ctxkit.cli.terminal import print_output, print_warnings, query_from
from ctxkit.navigate import WAS_CUT
from ctxkit_indexers.phrases import counted, printable

if TYPE_CHECKING:
    from ctxkit.records import Hit, Pack, Span, Status

_MOST_LANGUAGES = 8


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@terminal.repo
@click.option("--ray", metavar="ADDRESS", help="Parse and embed on the Ray cluster whose head is at this HOST:PORT.")
@click.option("--import", "import_from", metavar="FILE", help="Start from an exported index, and update it.")
@click.option("--export", "export_to", metavar="FILE", help="Write the finished index to a file, for --import.")
@terminal.config
@terminal.as_json
def index(folder: str | None, repo: tuple[str, ...], config: str | None, as_json: bool, **arguments: Any) -> None:
    """Build or update a repository's index, with all its vectors."""
    # Ray tells of a lost node on standard output.
    with terminal.opened(_named(folder, repo), config) as repository, contextlib.redirect_stdout(sys.stderr):
        found = repository.index(**arguments)
    print_warnings(found.warnings)
    print_output(as_json, found, status_report(found))


@click.command()
@click.argument("query")
@terminal.repo
@click.option("--budget", type=int, metavar="TOKENS", help="The most tokens that the pack may hold. [default: 8000]")
@click.option("--first", metavar="FILE", multiple=True, help="A file to put first. Can be repeated.")
@terminal.include
@terminal.exclude
@click.option("--format", type=click.Choice(["tagged", "markdown"]), help="How files are framed. [default: tagged]")
@terminal.strategy
@click.option(
    "--tokenizer", metavar="NAME", help="A tiktoken encoding, tokenizer.json, hf:MODEL or bytes. [default: o200k_base]"
)
@click.option("--leads", is_flag=True, help="End by naming the next likeliest code, within the budget.")
@click.option("--memories", is_flag=True, help="Add the memories that are anchored to the code, within the budget.")
@click.option(
    "--explain", is_flag=True, help="In place of the text, print each span's signals and cost, and the near misses."
)
@terminal.config
@terminal.as_json
def pack(query: str, repo: tuple[str, ...], config: str | None, explain: bool, as_json: bool, **arguments: Any) -> None:
    """Print the code that QUERY needs, within a token budget.

    QUERY is a question, a name, a bug report or a log; - reads it from standard input.
    """
    with terminal.opened(repo, config) as repository:
        packed = repository.pack(query_from(query), **arguments)
    print_warnings(packed.warnings)
    print_output(as_json, packed, explanation(packed) if explain else packed.text)


@click.command()
@click.argument("query")
@terminal.repo
@click.option("--limit", type=int, default=10, show_default=True, help="The most hits to list.")
@terminal.include
@terminal.exclude
@terminal.strategy
@click.option("--explain", is_flag=True, help="Show each hit's signals.")
@terminal.config
@terminal.as_json
def search(
    query: str, repo: tuple[str, ...], config: str | None, explain: bool, as_json: bool, **arguments: Any
) -> None:
    """List the definitions and sections that best match QUERY."""
    with terminal.opened(repo, config) as repository:
        hits = repository.search(query_from(query), **arguments)
    print_warnings(hits.warnings)
    print_output(as_json, {"hits": hits, "warnings": hits.warnings}, hits_report(hits, explain))


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@terminal.repo
@click.option("--skipped", is_flag=True, help="List the files that were left out, with the reasons.")
@terminal.config
@terminal.as_json
def status(folder: str | None, repo: tuple[str, ...], skipped: bool, config: str | None, as_json: bool) -> None:
    """Show what the index holds."""
    with terminal.opened(_named(folder, repo), config) as repository:
        found = repository.status()
    print_warnings(found.warnings)
    print_output(as_json, found, table(found.skipped.items()) if skipped else status_report(found))


def _named(argument: str | None, option: tuple[str, ...]) -> tuple[str, ...]:
    if argument is not None and option:
        raise click.UsageError("Name the repository once: as DIR or with --repo.")
    return option if argument is None else (argument,)


def command_for(verb: Verb) -> click.Command:
    """The command that calls the verb's method and prints the `Pack` that it returns."""

    def run(repo: tuple[str, ...], config: str | None, as_json: bool, **arguments: Any) -> None:
        if verb.name == "diff" and arguments["range"] == "-":
            arguments["range"] = _piped_diff()
        with terminal.opened(repo, config) as repository:
            reply = getattr(repository, verb.name)(**arguments)
        print_warnings(warning for warning in reply.warnings if not warning.startswith(WAS_CUT))
        print_output(as_json, reply, reply.text)

    command = click.Command(verb.name, callback=run, help=verb.help)
    own = [_declared(parameter) for parameter in verb.parameters if not parameter.tool_only]
    if verb.name == "grep":  # Typed out of habit. Lines are always numbered, and folders always entered.
        own.append(click.option("-n", "-r", "-E", "habit", is_flag=True, hidden=True, expose_value=False))
    for declare in (terminal.repo, *own, terminal.config, terminal.as_json):
        declare(command)
    return command


def _declared(parameter: Parameter) -> Callable[[click.Command], object]:
    kind = click.Choice(parameter.choices) if parameter.choices else int if parameter.type is int else None
    settings: dict[str, Any] = {"type": kind, "required": parameter.required, "metavar": parameter.metavar}
    if parameter.default is not None:
        settings["default"] = parameter.default
    if not parameter.option:
        return click.argument(parameter.name, nargs=-1 if parameter.type is list else 1, **settings)
    if parameter.type is bool:
        settings["is_flag"] = True
    flag = "--" + parameter.name.replace("_", "-")
    return click.option(
        flag, *parameter.flags, parameter.name, help=parameter.option, multiple=parameter.type is list, **settings
    )


def _piped_diff() -> str:
    from ctxkit.navigate.diffs import LONGEST_DIFF

    text = sys.stdin.buffer.read(4 * LONGEST_DIFF + 4).decode(errors="replace")
    if "\n" not in text.strip() and len(text) <= LONGEST_DIFF:
        raise click.UsageError("Standard input holds no diff. Pipe in what `git diff` prints.")
    return text


def hits_report(hits: Sequence["Hit"], explain: bool) -> str:
    rows = [(f"{hit.score:.3f}", _place(hit), hit.kind, hit.name, _why(hit.why) if explain else "") for hit in hits]
    return table(rows)


def explanation(pack: "Pack") -> str:
    source, files = sum(span.tokens for span in pack.spans), len({span.path for span in pack.spans})
    lines = [
        f"{pack.tokens:,} of {pack.budget:,} tokens ({pack.tokenizer}): {counted(len(pack.spans), 'spans')} in "
        f"{counted(files, 'files')}, and about {max(pack.tokens - source, 0):,} for the frame. "
        f"Confidence: {pack.confidence}\n\n"
    ]
    rows = [(f"{s.score:.3f}", str(s.tokens), s.form, _place(s), s.name, _why(s.why)) for s in pack.spans]
    lines.append(table([("score", "tokens", "form", "span", "name", "signals"), *rows]))
    if pack.near_misses:
        lines += ["\nNear misses, whose bodies were left out:\n", hits_report(pack.near_misses, explain=True)]
    return "".join(lines)


def status_report(status: "Status") -> str:
    languages = [f"{language} {files:,}" for language, files in status.languages.items()]
    if len(languages) > _MOST_LANGUAGES:
        languages[_MOST_LANGUAGES:] = [f"and {len(languages) - _MOST_LANGUAGES} more"]
    sizes = f"{counted(status.files, 'files')}, {counted(status.units, 'units')}"
    reasons = Counter(status.skipped.values()).most_common(4)
    skipped = f"{len(status.skipped):,}"
    if reasons:
        skipped += (
            f" ({', '.join(f'{reason} {count:,}' for reason, count in reasons)}); `ctxkit status --skipped` lists them"
        )
    return table(
        [
            ("repository", status.root),
            ("indexed", f"{sizes}, about {counted(status.tokens, 'tokens')}"),
            ("languages", ", ".join(languages) or "none"),
            *status.views.items(),
            ("coverage", f"{int(100 * status.vector_coverage)}% of the vectors"),
            ("skipped", skipped),
        ]
    )


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)


def _place(found: "Hit | Span") -> str:
    return f"{found.path}:{found.start_line}-{found.end_line}"


def _why(signals: Mapping[str, float]) -> str:
    return " ".join(f"{name}={value:.2g}" for name, value in signals.items())
