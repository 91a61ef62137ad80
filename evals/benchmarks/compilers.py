"""What real compilers bind names to: the ground truth of references.py.

Each yields rows of four kinds, in which a key is any text that tells one symbol from another:

    file PATH
    defines KEY PATH FIRST_LINE LAST_LINE NAME      NAME is empty unless it is a named function or method
    uses KEY PATH LINE
    overrides KEY KEY

They need `scip-typescript` and `scip-python` (both @sourcegraph's, on npm), `gopls` with `go`, or a JDK on the PATH.
"""

import functools
import itertools
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

Row = Sequence[Any]

_SCIP_NAME = re.compile(r"/(?:[\w$]+#)*?((?:[\w$]+#)?[\w$]+)(\(\))?\.$")
_FUNCTION_VALUE = re.compile(r"(?:export )?const [\w$]+ = (?:async )?(?:function\b|[(<].*(?:=>|\($))")
_LSP_FUNCTIONS = (6, 12)


def java(root: Path) -> Iterator[Row]:
    files = [path for path in _sources(root, "*.java") if not path.endswith("module-info.java")]
    command = ["java", str(Path(__file__).resolve().with_name("Bindings.java")), *files]
    output = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True, check=True).stdout
    yield from (["file", path] for path in files)
    yield from (line.split("\t") for line in output.splitlines())


def typescript(root: Path) -> Iterator[Row]:
    return _scip(root, "scip-typescript", "index", "--no-progress-bar")


def python(root: Path) -> Iterator[Row]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as packages:
        print("[]", file=packages, flush=True)  # Or it would ask pip about every installed package.
        options = "--project-name=project", "--project-version=0", f"--environment={packages.name}"
        yield from _scip(root, "scip-python", "index", "--quiet", *options)


def _scip(root: Path, *command: str) -> Iterator[Row]:
    """The numbers are those of the fields in scip.proto."""
    with tempfile.NamedTemporaryFile() as index:
        subprocess.run([*command, "--output", index.name], cwd=root, check=True)
        documents = _message(Path(index.name).read_bytes())[2]
    for document in map(_message, documents):
        path = document[1][0].decode()
        lines = (root / path).read_text(errors="replace").split("\n")
        yield "file", path
        for occurrence in map(_message, document[2]):
            key, line = b"".join(occurrence[2]).decode(), next(_numbers(iter(occurrence[1][0]))) + 1
            if not (named := _SCIP_NAME.search(key)):
                continue
            if not sum(occurrence[3]) & 1:
                yield "uses", key, path, line
                continue
            extent = list(_numbers(iter(b"".join(occurrence[7]))))
            is_function = named[2] or _FUNCTION_VALUE.match(lines[line - 1])
            last = extent[2] + 1 if len(extent) == 4 else line
            yield "defines", key, path, line, last, named[1].replace("#", ".") if is_function else ""
        for symbol in map(_message, document[3]):
            for relation in map(_message, symbol[4]):
                yield "overrides", symbol[1][0].decode(), relation[1][0].decode()


def _message(data: bytes) -> dict[int, list[Any]]:
    """The fields of a protocol buffer that holds only whole numbers and runs of bytes."""
    fields, stream = defaultdict(list), iter(data)
    numbers = _numbers(stream)
    for tag in numbers:
        value = next(numbers)
        fields[tag >> 3].append(bytes(itertools.islice(stream, value)) if tag & 7 == 2 else value)
    return fields


def _numbers(stream: Iterator[int]) -> Iterator[int]:
    value = shift = 0
    for byte in stream:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def go(root: Path) -> Iterator[Row]:
    """gopls is asked for the definition of each word that is spelled as one of the project's functions."""
    with subprocess.Popen(["gopls"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        ask = functools.partial(_ask, server)

        def place(location: dict[str, Any]) -> tuple[str, int, int]:
            start = location["range"]["start"]
            return unquote(location["uri"]).removeprefix(f"file://{root}/"), start["line"], start["character"]

        def places(method: str, path: str, line: int, column: int) -> list[tuple[str, int, int]]:
            at = {"textDocument": {"uri": (root / path).as_uri()}, "position": {"line": line, "character": column}}
            return list(map(place, ask(f"textDocument/{method}", **at) or []))

        nested = {"textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}}}
        ask("initialize", rootUri=root.as_uri(), capabilities=nested)
        ask("initialized")
        listing = "{{range .GoFiles}}@{{end}}{{range .TestGoFiles}}@{{end}}{{range .XTestGoFiles}}@{{end}}"
        command = ["go", "list", "-e", "-f", listing.replace("@", "{{$.Dir}}/{{.}}\n"), "./..."]
        files = [Path(file) for file in subprocess.check_output(command, cwd=root, text=True).splitlines() if file]
        texts, names = {file.relative_to(root).as_posix(): file.read_text() for file in files}, set[str]()
        for path, text in texts.items():  # It keeps the types of open files only.
            document = {"uri": (root / path).as_uri(), "languageId": "go", "version": 1, "text": text}
            ask("textDocument/didOpen", textDocument=document)
        for path in texts:
            yield "file", path
            uri = (root / path).as_uri()
            for top in ask("textDocument/documentSymbol", textDocument={"uri": uri}) or []:
                for symbol in (each for each in [top, *top.get("children", [])] if each["kind"] in _LSP_FUNCTIONS):
                    key = place({"uri": uri, "range": symbol["selectionRange"]})
                    name = symbol["name"] if symbol is top else f"{top['name']}.{symbol['name']}"
                    last = symbol["range"]["end"]["line"] + 1
                    yield "defines", str(key), path, key[1] + 1, last, re.sub(r"\[.*\]|[(*)]", "", name)
                    names.add(name.rpartition(".")[2])
                    for other in places("implementation", *key) if "." in name else []:
                        yield ("overrides", *map(str, (key, other) if symbol is top else (other, key)))
        for path, text in texts.items():
            for row, line in enumerate(text.split("\n")):
                for word in (word for word in re.finditer(r"\w+", line) if word[0] in names):
                    column = len(line[: word.start()].encode("utf-16-le")) // 2
                    is_code = not line.lstrip().startswith("//")  # It follows links in comments too.
                    for target in places("definition", path, row, column) if is_code else []:
                        yield "uses", str(target), path, row + 1
        server.terminate()


def _ask(server: "subprocess.Popen[bytes]", method: str, **parameters: object) -> Any:
    assert server.stdin
    assert server.stdout
    is_notice = method in ("initialized", "textDocument/didOpen")
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters} | ({} if is_notice else {"id": 1}))
    server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
    server.stdin.flush()
    while not is_notice:
        length = int(server.stdout.readline().partition(b":")[2])
        server.stdout.readline()
        if "method" not in (reply := json.loads(server.stdout.read(length))):
            return reply.get("result")
    return None


def _sources(root: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(root).as_posix() for path in root.rglob(pattern))


COMPILERS: dict[str, Callable[[Path], Iterator[Row]]] = {each.__name__: each for each in (typescript, java, go, python)}
