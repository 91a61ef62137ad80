"""Vue, Svelte and Astro: scripts are parsed, and the names in the markup join them on their own rows."""

import pytest

from ctxkit_indexers.chunking.facts import Facts
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.languages.registry import LANGUAGES

COMPONENTS = {
    "vue": """<script setup>
import { cost } from './cost'
</script>
<template><p class="prose" title="words">Don't call words(). <!-- {{ hidden() }} -->
  <cart-line v-for="a in items" @click="pay" :class="{ key: cost('quoted') }" />
  {{ `text ${first(a)[0].label} text` }}
</p></template>
<style>p { color: red }</style>""",
    "svelte": """<script>
import { cost } from './cost'
</script>
<p class="prose" title="words">Don't call words(). <!-- {hidden()} -->
  {#each items as a}<CartLine use:pay b={{ key: cost('quoted') }} />{/each}
  {`text ${first(a)[0].label} text`}
</p>
<style>p { color: red }</style>""",
    "astro": """---
import { cost } from './cost'
---
<p class="prose" title="words">Don't call words(). <!-- {hidden()} -->
  {items && <CartLine a={a} on={pay} b={{ key: cost('quoted') }}>Some words</CartLine>}
  {`text ${first(a)[0].label} text`}
</p>
<style>p { color: red }</style>""",
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("language", COMPONENTS)
def test_the_names_in_markup_are_references_on_their_own_rows(language, ending):
    facts = Facts("typescript", LANGUAGES[language].syntax.extract(COMPONENTS[language].replace("\n", ending)))
    assert not facts.root.has_error
    assert set(facts.references) == {
        *((4, name) for name in ("CartLine", "a", "items", "pay", "cost")),
        *((5, name) for name in ("first", "a", "label")),
    }
    assert [found.module for found in facts.imports] == ["./cost"]


@pytest.mark.parametrize(("stem", "defines"), [("price-tag", ("PriceTag",)), ("index", ()), ("+page", ())])
@pytest.mark.parametrize("language", COMPONENTS)
def test_a_component_is_defined_by_its_file(language, stem, defines):
    assert outline(f"{stem}.{language}", COMPONENTS[language]).units[0].defines == defines
