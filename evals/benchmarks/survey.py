"""Check ctxkit's promises on any folders, and print a table row for each.

Queries are drawn from each folder's own definitions and lines. Every reply of `pack`, `symbol`, `outline`, `map`,
`imports` and `read` must fit its budget, as tiktoken counts it, and show each span as the disk has it. Every
non-blank line must be in one unit, and a search of its file for a drawn line must find it. Faults go to standard
error, and make the exit status 1.

An import counts as internal if it is relative, is a quoted include, or names a package that the folder declares.
"""

import argparse
import glob
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tiktoken
from msgspec import structs

import ctxkit
from ctxkit_indexers.chunking.records import Outline
from ctxkit_indexers.chunking.split import module_of, outline
from ctxkit_indexers.languages.imports import files_with_resolvers, is_manifest
from ctxkit_indexers.languages.project import Module, name_of
from ctxkit_indexers.source.secrets import secret_lines
from ctxkit_indexers.source.text import to_text

BUDGETS = (200, 1000, 4000, 16000)
LINES_IN_A_ROUND = 5
WORD = re.compile(r"[^\W\d_]{4,}")
RELATIVE = (".", "crate::", "super::", "self::")
COLUMNS = (
    "Folder",
    "Files",
    "Tokens",
    "Skipped",
    "Split as text",
    "Lines withheld",
    "Internal imports resolved",
    "Replies checked",
    "Lines sought",
    "Faults",
)


def text_of(file: Path) -> str:
    return to_text(file.read_bytes())


def reply_faults(reply: ctxkit.Pack, budget: int, texts: dict[str, str]) -> Iterator[str]:
    counted = len(tiktoken.get_encoding("o200k_base").encode_ordinary(reply.text))
    if not counted == reply.tokens <= budget:
        yield f"{counted} tokens, reported as {reply.tokens}"
    position = 0
    for span in reply.spans:
        lines = texts[span.path].split("\n")[span.start_line - 1 : span.end_line]
        shown = "\n" + "".join(line.removesuffix("\r") + "\n" for line in lines)
        position = reply.text.find(shown, position)
        if position < 0 or len(lines) != span.end_line - span.start_line + 1:
            yield f"{span.path}:{span.start_line}-{span.end_line} is not shown as it is on disk"
            return
        position += len(shown) - 1


def tiling_faults(path: str, text: str, shape: Outline) -> Iterator[str]:
    covered = Counter(number for unit in shape.units for number in range(unit.start, unit.end + 1))
    for number, line in enumerate(text.split("\n"), 1):
        if covered[number] > 1 or (line.strip() and not covered[number] and shape.language != "notebook"):
            yield f"{path}:{number} is in {covered[number]} units"
            return


def internal_imports(shapes: dict[str, Outline], texts: dict[str, str]) -> Iterator[tuple[str, str, bool]]:
    """Each with its file, and whether it leads to a file when it is the only import."""
    modules = {path: module_of(shape) for path, shape in shapes.items()}
    manifests = {path: text for path, text in texts.items() if is_manifest(path)}
    packages = {module.namespace.replace("\\", ".") for module in modules.values()} - {""}
    go_mods = (text for path, text in manifests.items() if name_of(path) == "go.mod")
    prefixes = (*RELATIVE, *(name for text in go_mods for name in re.findall(r"^module (\S+)", text, re.MULTILINE)))
    for path, module, resolve in files_with_resolvers(modules, manifests):
        for entry in module.imports:
            package = entry.module.replace("\\", ".").rpartition(".")[0]
            names_a_package = "*" in entry.names or module.language == "csharp"
            is_quoted = module.language in ("c", "cpp") and not entry.module.startswith("<")
            if is_quoted or entry.module.startswith(prefixes) or (package in packages and not names_a_package):
                # In Go an import leads to the files whose names are used, so those must stay.
                references = module.references if module.language == "go" else ()
                alone: Module = structs.replace(module, imports=(entry,), references=references)
                without = structs.replace(alone, imports=())
                yield path, entry.module, bool(set(resolve(path, alone)) - set(resolve(path, without)))


def calls(
    repo: ctxkit.Repository, shapes: dict[str, Outline], texts: dict[str, str], rounds: int
) -> Iterator[partial[ctxkit.Pack]]:
    dice = random.Random(0)
    paths = [path for path, shape in shapes.items() if shape.units]
    names = sorted({name for shape in shapes.values() for unit in shape.units for name in unit.defines})
    for _ in range(rounds if paths else 0):
        path = dice.choice(paths)
        unit = dice.choice(shapes[path].units)
        words = "\n".join(texts[path].split("\n")[unit.start - 1 : unit.end]).split()[:20]
        yield partial(repo.pack, " ".join(words) or path, format=dice.choice(("tagged", "markdown")))
        yield partial(repo.pack, f"How does {unit.name or path} work?")
        yield partial(repo.outline, dice.choice((path, path.rpartition("/")[0] or ".")))
        yield partial(repo.read, path, unit.start)
        yield partial(repo.imports, path)
        yield partial(repo.map, dice.choice((None, unit.name or path)))
        if names:
            yield partial(repo.symbol, dice.choice(names))


def drawn_lines(shapes: dict[str, Outline], texts: dict[str, str], count: int) -> Iterator[tuple[str, int, str]]:
    """From as many files, a line with two words or more: its path, its number and its text."""
    dice = random.Random(0)
    for path in dice.sample(sorted(shapes), min(count, len(shapes))):
        lines, secret = texts[path].split("\n"), secret_lines(texts[path], path)
        numbers = (number for unit in shapes[path].units for number in range(unit.start, unit.end + 1))
        if worded := [n for n in numbers if n not in secret and len(WORD.findall(lines[n - 1])) > 1]:
            number = dice.choice(worded)
            yield path, number, lines[number - 1]


def is_found(repo: ctxkit.Repository, path: str, number: int, line: str, units: int) -> bool:
    hits = repo.search(line, units, include=[glob.escape(path)])
    return any(hit.path == path and hit.start_line <= number <= hit.end_line for hit in hits)


def survey(root: Path, rounds: int, config: str | None, verbose: bool) -> tuple[list[str], list[str]]:
    """A table row, and the faults."""
    with ctxkit.open(root, config=config, background=False) as repo:
        status = repo.index()
        texts = {path: text_of(root / path) for path in repo.import_graph()}
        shapes = {path: outline(path.rpartition("/")[2], text) for path, text in texts.items()}
        faults = [fault for path in texts for fault in tiling_faults(path, texts[path], shapes[path])]
        asked = list(calls(repo, shapes, texts, rounds))
        for number, call in enumerate(asked):
            budget = BUDGETS[number % len(BUDGETS)]
            try:
                found = list(reply_faults(call(budget=budget), budget, texts))
            except ctxkit.CtxkitError as error:
                found = [f"refused: {error}"]
            faults += [f"{call.func.__name__}{call.args} at {budget}: {fault}" for fault in found]
        sought = list(drawn_lines(shapes, texts, rounds * LINES_IN_A_ROUND))
        for path, number, line in sought:
            if not is_found(repo, path, number, line, max(10, len(shapes[path].units))):
                faults.append(f"{path}:{number} is not found by its text")
    imports = list(internal_imports(shapes, texts))
    withheld = [f"{path}:{line}" for path, text in texts.items() for line in secret_lines(text, path)]
    as_text = status.skipped.keys() & texts.keys()
    if verbose:
        notes = [f"{path}: {module} is not resolved" for path, module, resolved in imports if not resolved]
        notes += [f"{place} is withheld" for place in withheld]
        notes += [f"{path}: {status.skipped[path]}" for path in sorted(as_text)]
        sys.stderr.writelines(f"note: {root.name}: {note}\n" for note in notes)
    counts = status.files, status.tokens, len(status.skipped) - len(as_text), len(as_text), len(withheld)
    share = f"{sum(resolved for *_, resolved in imports):,} of {len(imports):,}" if imports else ""
    return [
        root.name,
        *(f"{count:,}" for count in counts),
        share,
        *(str(len(each)) for each in (asked, sought, faults)),
    ], faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=8, help="how often each kind of call is made")
    parser.add_argument("--config", help="a ctxkit config file")
    parser.add_argument("--verbose", action="store_true", help="list unresolved imports and withheld lines")
    given = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    failed = False
    for folder in given.folders:
        row, faults = survey(folder.resolve(), given.rounds, given.config, given.verbose)
        print(f"| {' | '.join(row)} |", flush=True)
        sys.stderr.writelines(f"fault: {row[0]}: {fault}\n" for fault in faults)
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
