import re

import ctxkit
from samples import NO_VECTORS, SHOP, paths_of, write_files


def test_a_pack_says_what_each_piece_is_and_where_it_stands(shop):
    assert shop.pack("Cart.remove", budget=75).text == (
        "Repository excerpts. @@ gives the line numbers of what follows; other lines are left out.\n"
        '<file path="shop/cart.py" lines="52">\n'
        "@@ 24 signature\n"
        "class Cart:\n"
        "@@ 40-42\n"
        "    def remove(self, sku):\n"
        "        self.lines.pop(sku, None)\n"
        "\n"
        "</file>\n"
    )


def test_markdown_has_a_heading_and_a_fence_for_each_file(shop):
    text = shop.pack("Cart.remove", budget=75, format="markdown").text
    assert "\n## `shop/cart.py` (52 lines)\n```python\n@@ 24 signature\nclass Cart:\n" in text
    assert text.endswith("```\n")


def test_a_repository_that_fits_goes_in_whole(shop):
    pack = shop.pack("tax", budget=8000)
    files = [path for path in SHOP.rglob("*.*") if "__pycache__" not in path.parts]
    assert all(path.read_text(encoding="utf-8") in pack.text for path in files)
    assert len(pack.spans) == len(files)
    assert pack.spans[0].path == "shop/tax.py"
    assert shop.pack("tax", budget=pack.tokens).text == pack.text


def test_what_a_body_calls_comes_as_a_signature_with_its_doc_line(shop):
    pack = shop.pack("Cart.total", budget=700)
    assert "discounted = subtotal - best_discount(" in pack.text
    assert re.search(r'signature\ndef (best_discount|compute_tax|shipping_fee)\(.*\n    """.*"""\n[@<]', pack.text)


def test_a_long_function_that_is_cut_says_so(tmp_path):
    steps = "".join(f"    step_{number} = work({number})\n" for number in range(200))
    write_files(tmp_path, {"long.py": "def long():\n" + steps.replace("step_90 ", "needle ")})
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        text = repo.pack("a needle", budget=600).text
    assert re.search(r"@@ 1 signature\ndef long\(\):\n@@ \d+-\d+ continues\n", text)
    assert "needle" in text


def test_files_are_placed_best_first_second_best_last(shop):
    placements = ("edges", "best-first", "best-last", "path")
    with ctxkit.open(
        SHOP, config={"strategies": {name: {"placement": name, "stop_early": False} for name in placements}}
    ) as repo:
        edges, ranked, backwards, by_path = (paths_of(repo.pack("money", 1500, strategy=name)) for name in placements)
    assert len(ranked) > 4
    assert (edges[0], edges[-1], edges[1], edges[-2]) == tuple(ranked[:4])
    assert backwards == ranked[::-1]
    assert by_path == sorted(ranked)


def test_a_strategy_can_show_signatures_alone():
    with ctxkit.open(SHOP, config=NO_VECTORS | {"strategies": {"heads": {"forms": ["signature"]}}}) as repo:
        text = repo.pack("shipping_fee", strategy="heads").text
    assert "def shipping_fee(" in text
    assert "return" not in text


def test_files_put_first_come_whole_and_in_order(shop):
    pack = shop.pack("tax", budget=900, first=["web/basket.ts", SHOP / "shop" / "accounts.py", "nowhere.py"])
    assert paths_of(pack)[:3] == ["web/basket.ts", "shop/accounts.py", "shop/tax.py"]
    assert (SHOP / "shop" / "accounts.py").read_text() in pack.text
    assert [warning.split(":")[0] for warning in pack.warnings] == ["nowhere.py cannot be put first"]


def test_a_first_file_that_does_not_fit_is_cut_with_a_warning(shop):
    pack = shop.pack("subtotal", budget=300, first="shop/cart.py")
    assert "def subtotal" in pack.text
    assert any("shop/cart.py was to come first" in warning for warning in pack.warnings)


def test_globs_limit_a_pack(shop):
    assert set(paths_of(shop.pack("cart", include="*.ts", exclude=["api.*"]))) == {"web/basket.ts"}
    nothing = shop.pack("cart", include="*.go")
    assert nothing.text == ""
    assert "leave no file" in nothing.warnings[0]


def test_near_misses_are_the_best_of_what_was_left_out(shop):
    pack = shop.pack("how is an order paid for", budget=500)
    bodies = [span for span in pack.spans if span.form == "body"]
    left = [
        hit
        for hit in shop.search("how is an order paid for", limit=50)
        if not any(span.path == hit.path and span.start_line <= hit.start_line <= span.end_line for span in bodies)
    ]
    assert list(pack.near_misses) == sorted(left, key=lambda hit: -hit.score)[:8]


def test_only_the_best_bodies_keep_a_long_comment_above_them(tmp_path):
    comment = "/**\n * Applies a tariff.\n *\n * @param price the net price\n */\n"
    for n in range(60):
        (tmp_path / f"tariff{n}.js").write_text(f"{comment}function tariff{n}(price) {{\n  return price * {n};\n}}\n")
    with ctxkit.open(tmp_path, config={"embeddings": {"backend": "none"}}) as repo:
        spans = repo.pack("The tariff gives a wrong price", budget=1000).spans
    assert {(span.start_line, span.end_line, span.form) for span in spans} == {(1, 8, "body"), (6, 8, "body")}
    assert sum(span.start_line == 1 for span in spans) <= 5 < len(spans)


def test_a_decorator_above_a_comment_stays_with_its_body(tmp_path):
    for n in range(60):
        (tmp_path / f"tariff{n}.py").write_text(f"@cached\n# Net.\n# Rounded.\ndef tariff{n}(price):\n    return {n}\n")
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        text = repo.pack("The tariff gives a wrong price", budget=800).text
    assert text.count("@cached") == text.count("return") > 5
