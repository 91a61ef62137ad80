"""Compare the uses that `symbol` lists with those that a compiler finds, line by line.

It samples functions and methods with 1 to 40 uses, half of them with a namesake in the project, and asks for each as
`path:Type.name`. A use is a line on which the compiler binds a name to the symbol. Constructors are not sampled.

- Overloads are one symbol, since a name cannot choose among them.
- A line bound to a method that the symbol overrides or implements, or to one that overrides or implements it, may
  reach the symbol at run time. It is neither required nor false. A line bound to a sibling implementation is false.
- An implementation is not a use, even as a member of an object literal, which TypeScript counts as one.
- An import or re-export of the symbol is neither required nor false: such lines are easy, and would flatter the score.
  An import of a namesake is false.
- The symbol's own definition, which the reply shows anyway, and files that the compiler did not read are not counted.
- Any other listed line is false, even a real use on a receiver whose type the compiler could not infer.
- A symbol that ctxkit does not find has all its uses missed.
"""

import argparse
import functools
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from compilers import COMPILERS, Row

import ctxkit

Line = tuple[str, int]

MOST_USES = 40
_BUDGET = 200_000
_IMPORT = re.compile(
    r"^[ \t]*(?:(?:import|export)\s[\w\s,]*?\{[\w$\s,]*\}|(?:from \S+ )?import (?:\([^)]*\)|.*)"
    r"|__all__ = [\[(][^\])]*|export default [\w$]+;?$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Symbol:
    query: str
    has_namesake: bool
    uses: set[Line]
    uncounted: set[Line]


def symbols_of(root: Path, rows: Iterable[Row]) -> list[Symbol]:
    names: dict[str, tuple[str, str]] = {}
    own, uses = defaultdict[str, set[Line]](set), defaultdict[str, set[Line]](set)
    bases, imports = defaultdict[str, set[str]](set), set[Line]()
    for kind, key, *fields in rows:
        if kind == "file":
            imports |= import_lines(root, key)
        elif kind == "uses":
            uses[key].add((fields[0], int(fields[1])))
        elif kind == "overrides":
            bases[key].add(fields[0])
        else:
            path, first, last, name = fields
            own[key] |= {(path, line) for line in range(int(first), int(last) + 1)}
            if name and not name.endswith("__"):
                names[key] = path, name
    relatives = defaultdict[str, set[Line]](set)
    for key in list(bases):
        ancestors = set[str]()
        while found := set().union(*(bases[each] for each in {key, *ancestors})) - ancestors:
            ancestors |= found
        for ancestor in ancestors:
            relatives[key] |= uses[ancestor]
            relatives[ancestor] |= uses[key]
    namesakes = defaultdict(list)
    for path, name in names.values():
        namesakes[name.rpartition(".")[2]].append((path, name))
    symbols = []
    for key, (path, name) in names.items():
        alike = namesakes[name.rpartition(".")[2]]
        is_ambiguous = sum(at == path and f".{other}".endswith(f".{name}") for at, other in alike) > 1
        required = {line for line in uses[key] - imports - own[key] if not implements(root, line, name)}
        if 1 <= len(required) <= MOST_USES and not is_ambiguous:
            uncounted = (uses[key] | own[key] | relatives[key]) - required
            symbols.append(Symbol(f"{path}:{name}", len(alike) > 1, required, uncounted))
    return sorted(symbols, key=lambda symbol: symbol.query)


def implements(root: Path, line: Line, name: str) -> bool:
    member = name.partition(".")[2]
    text = lines_of(root / line[0])[line[1] - 1]
    literal = rf"\s*(?:async |[gs]et )?{re.escape(member)}(?::|\(.*\{{$|,$)"
    return bool(member and line[0].endswith((".ts", ".tsx")) and re.match(literal, text))


def import_lines(root: Path, path: str) -> set[Line]:
    text = "\n".join(lines_of(root / path))
    starts = ((text.count("\n", 0, found.start()) + 1, found[0]) for found in _IMPORT.finditer(text))
    return {(path, start + offset) for start, statement in starts for offset in range(statement.count("\n") + 1)}


@functools.cache
def lines_of(file: Path) -> list[str]:
    return file.read_bytes().decode(errors="replace").split("\n")


def sample_of(symbols: list[Symbol], size: int, seed: int) -> list[Symbol]:
    groups = [[symbol for symbol in symbols if symbol.has_namesake == wanted] for wanted in (True, False)]
    half = min(size // 2, *map(len, groups))
    return [symbol for group in groups for symbol in random.Random(seed).sample(group, half)]


def verdicts_of(repo: ctxkit.Repository, symbol: Symbol, files: set[str]) -> dict[Line, str]:
    verdicts = dict.fromkeys(symbol.uses, "missed")
    try:
        spans = repo.symbol(symbol.query, budget=_BUDGET).spans
    except ctxkit.UsageError:
        return verdicts
    for span in spans:
        level = "certain" if "reference" in span.why else "possible" if "possible_reference" in span.why else ""
        for line in ((span.path, number) for number in range(span.start_line, span.end_line + 1)):
            if level and span.path in files and line not in symbol.uncounted:
                verdicts[line] = level if line in symbol.uses else f"false-{level}"
    return verdicts


def summary(counts: Counter[str]) -> str:
    certain, listed = counts["certain"], counts["certain"] + counts["possible"]
    uses, false = listed + counts["missed"], counts["false-certain"] + counts["false-possible"]
    return (
        f"{uses} uses. Certain: precision {certain / max(certain + counts['false-certain'], 1):.3f}, "
        f"recall {certain / uses:.3f}. With possible: precision {listed / max(listed + false, 1):.3f}, "
        f"recall {listed / uses:.3f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("language", choices=COMPILERS)
    parser.add_argument("root", type=lambda text: Path(text).resolve())
    parser.add_argument("truth", type=Path, help="a cache of the compiler's findings; delete it if the code changes")
    parser.add_argument("--symbols", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    verdicts = ["false-certain", "missed", "possible", "false-possible"]
    parser.add_argument("--show", nargs="+", default=[], choices=verdicts, help="print the lines with these verdicts")
    options = parser.parse_args()
    if not options.truth.exists():
        options.truth.write_text(json.dumps(list(COMPILERS[options.language](options.root))))
    rows = json.loads(options.truth.read_text())
    files = {row[1] for row in rows if row[0] == "file"}
    sample, counts = sample_of(symbols_of(options.root, rows), options.symbols, options.seed), Counter[str]()
    with ctxkit.open(options.root) as repo:
        for symbol in sample:
            for (path, line), verdict in sorted(verdicts_of(repo, symbol, files).items()):
                counts[verdict] += 1
                if verdict in options.show:
                    text = lines_of(options.root / path)[line - 1].strip()[:120]
                    print(f"{verdict}\t{symbol.query}\t{path}:{line}\t{text}")
    print(f"{options.root.name}: {len(sample)} symbols, {summary(counts)}")


if __name__ == "__main__":
    main()
