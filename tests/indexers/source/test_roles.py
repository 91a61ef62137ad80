"""A file's role follows from its path."""

import pytest

from ctxkit_indexers.source.records import Role
from ctxkit_indexers.source.roles import role_of

PATHS = {
    Role.SOURCE: """
        shop/cart.py shop/test/client.py shop/testing/asserts.py shop/data/loader.py shop/contest.py src/Latest.java
        src/main/java/com/example/test/App.java lib/test/unit.rb pkg/spec/types.go api/spec/types.go bin/tool
        shop/templates/mail.txt src/history.ts shop/dist/normal.py src/app.config.ts license.py
        doc/man.go shop/ci/runner.py src/config.h.in src/todo.ts
    """,
    Role.TEST: """
        tests/cart.py shop/test_cart.py conftest.py cart_test.go src/cart.spec.tsx core/src/test/java/Cart.java
        Shop.Tests/Cart.cs core/src/jvmTest/Cart.kt core/test/Support.scala shop-admin/spec/support.rb
        packages/ui/test/setup.ts testing/cart.py fuzz/targets/cart.rs xt/cart.t features/cart.feature
    """,
    Role.DOC: """
        README.md docs/conf.py doc/cart.txt LICENSE UNLICENSE licenses/FONT_LICENSE .github/CONTRIBUTING.md MIT-LICENSE
        shop.1 shop.1.prebuilt MAINTAINERS TODO ci/README.md vignettes/cart.Rmd
    """,
    Role.CONFIG: """
        pyproject.toml setup.py requirements-dev.txt CMakeLists.txt .github/workflows/ci.yml Dockerfile vite.config.ts
        .editorconfig psalm.xml Shop.xcodeproj/Shop.xcscheme ci/deploy.sh buildSrc/src/main/kotlin/Versions.kt
        .deploy/start.sh shop.pc.in src/Shop.cmake.in MANIFEST.in gemfiles/rails-7 shop-1.rockspec vitest.workspace.js
    """,
    Role.EXAMPLE: "examples/cart.py bench/cart.py crates/core/benches/cart.rs packages/bench/cart.ts",
    Role.VENDORED: "vendor/a/a_test.go shop/_vendor/six.py third_party/README.md dist/shop.js packages/ui/dist/ui.js",
    Role.DATA: "shop/locale/de/shop.po tests/fixtures/cart.json logo.svg shop.egg-info/SOURCES.txt sig/shop.asc",
}


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name)
def test_conventional_paths_have_their_role(role):
    assert {path: role_of(path) for path in PATHS[role].split() if role_of(path) is not role} == {}
