"""Every case goes from source text through the real splitter."""

import json

import pytest

from ctxkit_indexers.chunking.split import module_of, outline
from ctxkit_indexers.languages.imports import is_manifest, resolve_imports


def imports_of(path, files):
    modules = {name: module_of(outline(name, text + "\n")) for name, text in files.items()}
    manifests = {name: text for name, text in files.items() if is_manifest(name)}
    return set(resolve_imports(modules, manifests)[path])


def empty(paths):
    return dict.fromkeys(paths.split(), "")


PYTHON = empty(
    """src/shop/__init__.py src/shop/cart.py src/shop/json.py src/shop/pay/__init__.py src/shop/pay/card.py
    src/acme/plugin/hook.py libs/tax/pyproject.toml libs/tax/src/tax/__init__.py services/mail/mailer/__init__.py
    scripts/tool.py tests/fixtures/requests/__init__.py lib/legacy.py src/shop/fast.pyi"""
)


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("tests/test_a.py", "import shop.cart", "src/shop/cart.py"),
        ("tests/test_a.py", "from shop import cart as c", "src/shop/__init__.py src/shop/cart.py"),
        ("tests/test_a.py", "from acme.plugin import hook", "src/acme/plugin/hook.py"),
        ("tests/test_a.py", "import legacy, shop.fast", "lib/legacy.py src/shop/fast.pyi"),
        ("src/shop/a.py", "import tax, mailer", "libs/tax/src/tax/__init__.py services/mail/mailer/__init__.py"),
        ("src/shop/pay/a.py", "from ..cart import Cart", "src/shop/cart.py"),
        ("src/shop/pay/a.py", "from . import card", "src/shop/pay/__init__.py src/shop/pay/card.py"),
        ("src/shop/pay/a.py", "def f():\n    from .card import charge", "src/shop/pay/card.py"),
        ("scripts/run.py", "import tool", "scripts/tool.py"),
        ("src/shop/a.py", "import json, cart, requests, tool, numpy.linalg", ""),
        ("src/shop/a.py", "from ......lib import legacy\nfrom .a import itself", ""),
    ],
)
def test_python_imports_resolve_as_the_interpreter_would(path, source, expected):
    assert imports_of(path, PYTHON | {path: source}) == set(expected.split())


def test_python_names_are_followed_through_chains_stars_and_cycles():
    files = {
        "app.py": "from pkg import total, nowhere",
        "pkg/__init__.py": "from .other import *\nfrom .api import *",
        "pkg/other.py": "from pkg import *\ndef other(): ...",
        "pkg/api.py": "from pkg.core import total\nfrom pkg import *",
        "pkg/core.py": "def total(): ...",
    }
    assert imports_of("app.py", files) == {"pkg/__init__.py", "pkg/core.py"}


def test_a_root_that_is_a_python_package_can_be_imported_by_name():
    files = empty("__init__.py cart.py path.py json.py") | {"a.py": "import shop.cart, os.path, json"}
    assert imports_of("a.py", files) == {"cart.py"}


def test_each_project_of_a_monorepo_gets_its_own_namesake():
    files = empty("a/src/core/__init__.py b/src/core/__init__.py") | {"b/tests/t.py": "import core"}
    assert imports_of("b/tests/t.py", files) == {"b/src/core/__init__.py"}


NODE = empty(
    """app/src/cart.ts app/src/view.tsx app/src/old.js app/src/pay/index.ts app/src/data.json app/src/env.d.ts
    app/src/both.js app/src/both.ts shared/tax.ts ui/src/index.ts ui/src/parts/button.tsx log/lib/log.js
    app/src/private/db.ts test/fixtures/react/index.js"""
) | {
    "config/tsconfig.base.json": """\ufeff{ // shared
        "$schema": "https://example.com/*", /* aliases */ "extends": "../app/tsconfig.json",
        "compilerOptions": {"baseUrl": "..", "paths": {"@x/*": ["no/*", "shared/*"], "@x/pay": ["app/src/pay"],},},
    }""",
    "app/tsconfig.json": '{"extends": ["missing", "../config/tsconfig.base"]}',
    "app/package.json": '{"imports": {"#private/*": "./dist/private/*.js"}}',
    "ui/package.json": json.dumps(
        {"name": "@acme/ui", "exports": {".": {"import": "./dist/esm/index.mjs"}, "./*": "./dist/parts/*.js"}}
    ),
    "log/package.json": '{"name": "log", "main": "lib/log"}',
    "test/fixtures/react/package.json": '{"name": "react"}',
}


@pytest.mark.parametrize(
    ("specifier", "expected"),
    [
        ("./cart", "app/src/cart.ts"),
        ("./cart.js", "app/src/cart.ts"),
        ("./both.js", "app/src/both.ts"),
        ("./view", "app/src/view.tsx"),
        ("./old", "app/src/old.js"),
        ("./env.js", "app/src/env.d.ts"),
        ("./pay/", "app/src/pay/index.ts"),
        ("./data.json?raw", "app/src/data.json"),
        ("../../log", "log/lib/log.js"),
        ("@x/tax", "shared/tax.ts"),
        ("@x/pay", "app/src/pay/index.ts"),
        ("shared/tax", "shared/tax.ts"),
        ("@acme/ui", "ui/src/index.ts"),
        ("@acme/ui/button", "ui/src/parts/button.tsx"),
        ("log", "log/lib/log.js"),
        ("#private/db", "app/src/private/db.ts"),
        ("@/cart", "app/src/cart.ts"),
        ("react", ""),
        ("cart", ""),
        ("../../../shared/tax", ""),
    ],
)
def test_typescript_specifiers_resolve(specifier, expected):
    files = NODE | {"app/src/a.ts": f'import {{ x }} from "{specifier}";'}
    assert imports_of("app/src/a.ts", files) == set(expected.split())


def test_require_finds_the_package_at_the_root():
    files = {"package.json": "{}", "index.js": "", "test/a.js": "var app = require('..');"}
    assert imports_of("test/a.js", files) == {"index.js"}


def test_aliases_come_from_referenced_configs_and_workspace_bases():
    files = {
        "web/tsconfig.json": '{"references": [{"path": "./tsconfig.app.json"}]}',
        "web/tsconfig.app.json": '{"extends": "@acme/config/base.json"}',
        "config/package.json": '{"name": "@acme/config"}',
        "config/base.json": '{"compilerOptions": {"paths": {"$/*": ["${configDir}/code/*"]}}}',
        "web/code/cart.ts": "",
        "web/a.ts": 'import "$/cart";',
    }
    assert imports_of("web/a.ts", files) == {"web/code/cart.ts"}


def test_names_are_followed_through_barrels():
    files = {
        "a.tsx": 'import { total, Button } from "./lib";',
        "lib/index.ts": 'export * from "./misc";\nexport * from "./cart";\nexport {default as Button} from "./Button";',
        "lib/misc.ts": 'export * from ".";\nexport const other = 1;',
        "lib/cart/index.ts": 'export { total } from "./total.js";',
        "lib/cart/total.ts": "export function total() {}",
        "lib/Button.tsx": "export default function () {}",
    }
    assert imports_of("a.tsx", files) == {"lib/index.ts", "lib/cart/total.ts", "lib/Button.tsx"}


GO = {
    "go.mod": "// The shop.\nmodule example.com/shop/v2\n",
    "tools/go.mod": 'module "example.com/tools"\r\n',
    "tools/lint/lint.go": "package lint\nfunc Run() {}",
    "cart/add.go": "package cart\nfunc Add() {}",
    "cart/cart.go": "package cart\ntype Cart struct{ Fake int }",
    "cart/print.go": "package cart\nfunc (c Cart) Println() {}\nfunc format() {}",
    "cart/add_test.go": "package cart\nfunc Fake() {}",
    "fmt/fmt.go": "package fmt\nfunc Println() {}",
}


@pytest.mark.parametrize(
    ("path", "package", "imported", "body", "expected"),
    [
        ("a.go", "main", '"example.com/shop/v2/cart"', "cart.Add(); Fake(); fmt.Println()", "cart/add.go"),
        ("a.go", "main", '_ "example.com/shop/v2/cart"', "", "cart/cart.go"),
        ("a.go", "main", '"example.com/tools/lint"', "lint.Run()", "tools/lint/lint.go"),
        ("a.go", "main", '"fmt"; "other.org/cart"', "fmt.Println(cart.Add())", ""),
        ("cart/a.go", "cart", "", "format(); Fake()", "cart/print.go"),
        ("cart/a_test.go", "cart", "", "Add(); Fake()", "cart/add.go cart/add_test.go"),
    ],
)
def test_go_imports_reach_the_files_that_define_what_is_used(path, package, imported, body, expected):
    source = f"package {package}\nimport ({imported})\nfunc f() {{ {body} }}"
    assert imports_of(path, GO | {path: source}) == set(expected.split())


RUST = {
    "shop/Cargo.toml": '[package]\nname = "shop"\n[dependencies]\nvat = { package = "shop-tax", path = "../tax" }',
    "shop/src/lib.rs": "mod cart;\nmod pay;\npub extern crate shop_tax as tax;",
    "shop/src/cart.rs": "mod item;\npub struct Cart;",
    "shop/src/cart/item.rs": "pub struct Item;",
    "shop/src/pay/mod.rs": "mod card;\npub use self::card::*;",
    "shop/src/pay/card.rs": "pub struct Card;",
    "shop/tests/support/mod.rs": "pub fn fake() {}",
    "tax/Cargo.toml": '[package]\nname = "shop-tax"\n[lib]\npath = "tax.rs"',
    "tax/tax.rs": "mod rate;\npub use crate::rate::Rate;",
    "tax/rate.rs": "pub struct Rate;",
}


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("shop/src/lib.rs", "mod cart;\nmod pay;", "shop/src/cart.rs shop/src/pay/mod.rs"),
        ("shop/src/pay/a.rs", "use crate::cart::{item::Item, Cart};", "shop/src/cart.rs shop/src/cart/item.rs"),
        ("shop/src/cart/a.rs", "use super::Cart;", "shop/src/cart.rs"),
        ("shop/src/cart/a.rs", "use super::super::pay::Card;", "shop/src/pay/mod.rs shop/src/pay/card.rs"),
        ("shop/src/a.rs", "use crate::cart;\nuse cart::item::*;", "shop/src/cart.rs shop/src/cart/item.rs"),
        ("shop/src/a.rs", "use shop_tax::Rate;", "tax/tax.rs tax/rate.rs"),
        ("shop/tests/a.rs", "use shop::tax::Rate;", "tax/tax.rs tax/rate.rs"),
        ("shop/src/a.rs", "use vat::Rate;", "tax/tax.rs tax/rate.rs"),
        ("shop/tests/a.rs", "mod support;\nuse shop::cart::Cart;", "shop/tests/support/mod.rs shop/src/cart.rs"),
        ("shop/src/a.rs", "use std::cart::Cart;\nuse serde::Serialize;", ""),
        ("shop/src/a.rs", "fn f() {}\nmod tests {\n    use super::*;\n}", ""),
    ],
)
def test_rust_paths_walk_the_module_tree(path, source, expected):
    assert imports_of(path, RUST | {path: source}) == set(expected.split())


JAVA = {
    "Cart.java": "package shop;\nclass Cart {}",
    "Card.java": "package shop;\nclass Card {}",
    "pay/Card.java": "package shop.pay;\npublic class Card { class Kind {} static void charge() {} }",
    "pay/Cash.java": "package shop.pay;\npublic class Cash {}",
    "pay/Coin.java": "package shop.pay;\npublic class Coin {}",
}


@pytest.mark.parametrize(
    ("imports", "body", "expected"),
    [
        ("", "Cart cart; Cash cash;", "Cart.java"),
        ("import shop.pay.Card;", "Card card;", "pay/Card.java"),
        ("import shop.pay.Card.Kind;", "", "pay/Card.java"),
        ("import static shop.pay.Card.charge;", "", "pay/Card.java"),
        ("import static shop.pay.Card.*;", "", "pay/Card.java"),
        ("import shop.pay.*;", "Cash cash; Card card;", "pay/Cash.java Card.java"),
        ("import org.other.Cart;", "Cart cart;", ""),
    ],
)
def test_java_names_resolve_by_import_then_package_then_wildcard(imports, body, expected):
    source = f"package shop;\n{imports}\nclass A {{\n{body}\n}}"
    assert imports_of("A.java", JAVA | {"A.java": source}) == set(expected.split())


CSHARP = {
    "app/App.csproj": '<Project><ItemGroup><Using Include="Mail" /></ItemGroup></Project>',
    "app/Properties/Usings.cs": "global using Logs;",
    "app/Cart.cs": "namespace Shop\n{\n    class Cart {}\n}",
    "app/Card.cs": "namespace Pay;\nclass Card {}",
    "app/Cash.cs": "namespace Pay;\nclass Cash {}",
    "app/Log.cs": "namespace Logs;\nclass Log {}",
    "app/Letter.cs": "namespace Mail;\nclass Letter {}",
}


@pytest.mark.parametrize(
    ("path", "usings", "body", "expected"),
    [
        ("app/A.cs", "", "Cart cart; Card card;", "app/Cart.cs"),
        ("app/A.cs", "using Pay;", "Card card;", "app/Card.cs"),
        ("app/A.cs", "using static Pay.Cash;", "", "app/Cash.cs"),
        ("app/A.cs", "", "Log log; Letter letter;", "app/Log.cs app/Letter.cs"),
        ("other/A.cs", "using System;", "Log log; Letter letter;", ""),
    ],
)
def test_csharp_names_resolve_in_the_namespaces_that_a_file_sees(path, usings, body, expected):
    source = f"{usings}\nnamespace Shop.Web;\nclass A {{\n{body}\n}}"
    assert imports_of(path, CSHARP | {path: source}) == set(expected.split())


@pytest.mark.parametrize(
    ("include", "expected"),
    [
        ('"cart.h"', "app/src/cart.h"),
        ('"../gen/config.h"', "app/gen/config.h"),
        ('"config.h"', "app/gen/config.h"),
        ("<shop/tax.hpp>", "include/shop/tax.hpp"),
        ('"op/tax.hpp"', ""),
        ("<time.h>", ""),
        ("<sys/time.h>", ""),
    ],
)
@pytest.mark.parametrize("path", ["app/src/a.c", "app/src/a.cpp"])
def test_includes_resolve_beside_the_file_then_by_the_nearest_ending(path, include, expected):
    files = empty("app/src/cart.h cart.h app/gen/config.h a/config.h include/shop/tax.hpp compat/sys/time.h")
    assert imports_of(path, files | {path: f"#include {include}"}) == set(expected.split())


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("spec/a/b_spec.rb", "require 'shop/cart'\nrequire 'spec_helper'", "lib/shop/cart.rb spec/spec_helper.rb"),
        ("lib/shop.rb", "require_relative 'shop/cart'", "lib/shop/cart.rb"),
        ("lib/shop/a.rb", "require 'tax'\nrequire 'json'", "gems/tax/lib/tax.rb"),
        ("app/jobs/a.rb", "def run\n  LineItem.new\nend", "app/models/line_item.rb"),
    ],
)
def test_ruby_requires_and_autoloaded_constants_resolve(path, source, expected):
    files = empty("lib/shop/cart.rb lib/shop/json.rb spec/spec_helper.rb gems/tax/lib/tax.rb")
    files["app/models/line_item.rb"] = "class LineItem\nend"
    assert imports_of(path, files | {path: source}) == set(expected.split())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("use Shop\\Pay\\{Card as C};", "src/pay/Card.php"),
        ("use function Shop\\Pay\\charge;", "src/pay/functions.php"),
        ("function f() { return new Cart(new Card()); }", "src/Cart.php"),
        ("use Other\\Cart;\nfunction f() { return new Cart(); }", ""),
        ("require_once __DIR__ . '/pay/functions.php';", "src/pay/functions.php"),
    ],
)
def test_php_names_resolve_by_namespace(source, expected):
    files = {
        "src/Cart.php": "<?php\nnamespace Shop;\nclass Cart {}",
        "src/pay/Card.php": "<?php\nnamespace Shop\\Pay {\nclass Card {}\n}",
        "src/pay/functions.php": "<?php\nnamespace Shop\\Pay;\nfunction charge() {}",
        "src/a.php": f"<?php\nnamespace Shop;\n{source}",
    }
    assert imports_of("src/a.php", files) == set(expected.split())


JVM = {
    "Cart.kt": "package shop\nclass Cart",
    "Rates.kt": "package tax\nfun rate() = 1",
    "Card.java": "package pay;\nclass Card {}",
    "Till.scala": "package shop\npackage front\nclass Till",
}


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("A.kt", "package shop\nimport tax.rate\nimport pay.*\nval a: Cart = Card()", "Cart.kt Rates.kt Card.java"),
        ("A.kt", "package other\nimport pay.*\nval a: Cart = rate()", ""),
        ("A.java", "import tax.RatesKt;\nclass A {}", "Rates.kt"),
        (
            "A.scala",
            "package shop.front\nimport pay.{Card => C}\nclass A(a: Till, b: Cart)",
            "Card.java Till.scala Cart.kt",
        ),
    ],
)
def test_kotlin_scala_and_java_import_one_another(path, source, expected):
    assert imports_of(path, JVM | {path: source}) == set(expected.split())


def test_a_swift_file_sees_its_own_module_and_those_that_it_imports():
    files = {
        "Sources/Shop/Model/Cart.swift": "struct Cart {}",
        "Sources/Shop/Unused.swift": "struct Unused {}",
        "Sources/Tax/Rate.swift": "func rate() {}",
        "Sources/Pay/Card.swift": "struct Card {}",
        "Sources/Shop/Till.swift": "import Tax\nfunc ring(a: Cart, b: Card) { rate() }",
    }
    assert imports_of("Sources/Shop/Till.swift", files) == {"Sources/Shop/Model/Cart.swift", "Sources/Tax/Rate.swift"}


@pytest.mark.parametrize("name", ["App.vue", "App.svelte"])
def test_a_components_script_imports_and_defines(name):
    source = """<p>import "./menu" é</p>
<script setup lang="ts" generic="T extends Array<string>">
import Cart from "./Cart.vue"
function pay(sum: number) {}
</script>
<style>p { color: red }</style>"""
    assert imports_of(name, empty("Cart.vue menu.ts") | {name: source}) == {"Cart.vue"}
    assert [(unit.name, unit.signature) for unit in outline(name, source).units if unit.name] == [("pay", (4, 4))]


OTHERS = empty(
    """shop/lib/src/cart.dart shop/lib/tax.dart src/shop/cart.lua src/shop/pay/init.lua src/shop/compat/socket.lua
    ios/Cart.h src/cart.zig web/src/lib/tide.ts"""
) | {"shop/pubspec.yaml": "name: shop", "web/package.json": "{}"}


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("app/a.dart", "import 'package:shop/src/cart.dart';\nimport 'package:b/tax.dart';", "shop/lib/src/cart.dart"),
        ("shop/lib/src/a.dart", "export '../tax.dart';\npart 'cart.dart';", "shop/lib/tax.dart shop/lib/src/cart.dart"),
        ("spec/a.lua", 'local a = require "shop.cart"\nrequire("shop.pay")', "src/shop/cart.lua src/shop/pay/init.lua"),
        ("spec/a.lua", 'require "socket"', ""),
        ("ios/Cart.m", '#import "Cart.h"\n#import <UIKit/UIKit.h>', "ios/Cart.h"),
        ("src/a.zig", 'const a = @import("cart.zig");\nconst std = @import("std");', "src/cart.zig"),
        ("web/src/pages/a.astro", "---\nimport { tide } from '../lib/tide';\n---", "web/src/lib/tide.ts"),
        ("web/src/routes/a.svelte", "<script>\nimport { tide } from '$lib/tide';\n</script>", "web/src/lib/tide.ts"),
    ],
)
def test_imports_of_dart_lua_objective_c_zig_and_components_resolve(path, source, expected):
    assert imports_of(path, OTHERS | {path: source}) == set(expected.split())
