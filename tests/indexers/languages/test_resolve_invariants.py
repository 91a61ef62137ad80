"""Modules are built directly here, to reach inputs that no parser would give."""

import json
import random
import sys

import pytest

from ctxkit_indexers.languages.imports import is_manifest, resolve_imports
from ctxkit_indexers.languages.project import Import, Module

LANGUAGES = {
    "python": (".py", "."),
    "typescript": (".ts", "/"),
    "go": (".go", "/"),
    "rust": (".rs", "::"),
    "java": (".java", "."),
    "c": (".h", "/"),
    "csharp": (".cs", "."),
    "ruby": (".rb", "/"),
    "php": (".php", "\\"),
}
NAMES = ["a", "A", "lib", "src", "mod", "index", "__init__", "tests", "main"]
ODD = ["", ".", "..", "*", "self", "super", "crate", "a.h", "@", "#", "<", "\0", "é"]
KEYS = ["name", "main", "exports", "imports", "extends", "references", "compilerOptions", "paths", "baseUrl", "*", "."]
BROKEN = ["", "{", "[]", "[" * 5000, "a = " + "[" * 5000, "/*", '"', "module", "package = 1\nlib.path = 2\nbin = [3]"]
VALID = ["module a", '[package]\nname = "a"', '{"name": "a", "extends": "./tsconfig.json"}']


def random_json(rng, depth=3):
    if depth and rng.random() < 0.7:
        return {key: random_json(rng, depth - 1) for key in rng.sample(KEYS, 4)}
    return rng.choice([None, 1, [], [1, "a"], *NAMES, *ODD])


def random_repository(rng, language):
    suffix, separator = LANGUAGES[language]

    def words(choices, least, most):
        return tuple(rng.choices(choices, k=rng.randint(least, most)))

    modules, manifests = {}, {}
    for _ in range(30):
        imports = tuple(
            Import(separator.join(words(NAMES + ODD, 1, 3)), words(["a", "A", "*"], 0, 2)) for _ in range(6)
        )
        imports += (Import(f"self::{rng.choice(NAMES)}"),)
        module = Module(language, imports, rng.choice(["", "a"]), words(NAMES, 0, 2), words(NAMES, 0, 2))
        modules["/".join(words(NAMES, 1, 3)) + suffix] = module
    for name in ("package.json", "tsconfig.json", "go.mod", "Cargo.toml", "a.csproj") * 2:
        text = rng.choice([rng.choice(BROKEN), rng.choice(VALID), json.dumps(random_json(rng))])
        manifests["/".join((*words(NAMES, 0, 1), name))] = text
    return modules, manifests


@pytest.mark.parametrize("language", LANGUAGES)
def test_any_input_gives_sorted_edges_between_known_files_whatever_its_order(language):
    found = 0
    for seed in range(30):
        modules, manifests = random_repository(random.Random(seed), language)
        edges = resolve_imports(modules, manifests)
        assert list(edges) == sorted(modules)
        for path, targets in edges.items():
            assert list(targets) == sorted(set(targets) & modules.keys() - {path})
            found += len(targets)
        assert resolve_imports(dict(reversed(modules.items())), dict(reversed(manifests.items()))) == edges
    assert found


def wide_barrel(size):
    modules = {f"p/m{n}.py": Module("python", (Import("p", (f"f{n - 1}",)),), defines=(f"f{n}",)) for n in range(size)}
    return modules | {"p/__init__.py": Module("python", tuple(Import(f".m{n}", ("*",)) for n in range(size)))}


def long_chain(size):
    return {f"m{n}.ts": Module("typescript", (Import(f"./m{n + 1}", ("*", f"f{n}")),)) for n in range(size)}


def many_namesakes(size):
    headers = {f"p{n}/inc/x.h": Module("c") for n in range(size)}
    return headers | {f"p{n}/a.c": Module("c", (Import("x.h"),)) for n in range(size)}


def one_package(size):
    return {f"p/f{n}.go": Module("go", (), "p", ("Same",) if n % 2 else (), ("Same",)) for n in range(size)}


def lines_run(modules):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        edges = resolve_imports(modules, {})
    finally:
        sys.settrace(previous)
    assert any(edges.values())
    return count


@pytest.mark.parametrize("repository", [wide_barrel, long_chain, many_namesakes, one_package])
def test_work_grows_in_step_with_the_repository(repository):
    assert lines_run(repository(400)) < 5 * lines_run(repository(100))


def test_manifests_are_known_by_name():
    assert all(map(is_manifest, ["a/tsconfig.build.json", "jsconfig.json", "package.json", "go.mod", "a/Cargo.toml"]))
    assert not any(map(is_manifest, ["package-lock.json", "go.mod/a.go", "tsconfig/data.json", "a.py", ""]))
