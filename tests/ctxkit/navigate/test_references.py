"""Each sample marks its lines: SURE for a certain use of the name, MAYBE for a possible one, IMPL for an override."""

import pytest

import ctxkit

WHYS = {"SURE": "reference", "MAYBE": "possible_reference", "IMPL": "implementation"}

SAMPLES = {
    "python receivers": (
        "Oven.heat",
        """
--- bake/__init__.py
from bake.oven import Oven as Stove
--- bake/oven.py
class Oven:
    def heat(self):
        return 200

    def bake(self):
        return self.heat()  # SURE

class Kettle:
    def heat(self):
        return 100

def make() -> "Oven":
    return Oven()
--- bake/fan.py
from .oven import Oven

class Fan(Oven):
    def heat(self):  # IMPL
        pass

class Plain(Oven):
    def warm(self):
        return super().heat()  # SURE
--- day.py
import threading
import bake.oven
from bake import Stove
from bake.oven import Kettle

class Day:
    def __init__(self, ovens: list[Stove], kettle: Kettle | None):
        self.ovens, self.count = ovens, 1
        self.first = Stove()
        self.kettle = kettle
        for oven in ovens:
            oven.heat()  # SURE

    def run(self, thing, heat):
        submit(self.first.heat)  # SURE
        self.kettle.heat()
        print(f"{bake.oven.make().heat()}")  # SURE
        threading.heat(heat, heat="heat")
        return thing.heat  # MAYBE
""",
    ),
    "python aliases": (
        "text/trim.py:clean",
        """
--- text/__init__.py
from .trim import clean as tidy  # SURE
--- text/trim.py
def clean(words):
    return words
--- text/wash.py
def clean(words):
    return words
--- one.py
from text import tidy as neat  # SURE

def shadowed(neat):
    return neat()

def go():
    return map(neat, [])  # SURE
--- two.py
from text.wash import *

clean([])
--- three.py
from text.trim import *

clean([])  # SURE
""",
    ),
    "python constructors": (
        "Oven.__init__",
        """
--- oven.py
class Oven:
    def __init__(self, watts):
        self.watts = watts

    @classmethod
    def small(cls):
        return cls(1)  # SURE
--- use.py
from oven import Oven

class Same(Oven):
    pass

class Own(Oven):
    def __init__(self):
        super().__init__(2)  # SURE

class Table(dict):
    def __init__(self):
        super().__init__(legs=4)

def go(oven: Oven):
    Own()
    return Same(3)  # SURE
""",
    ),
    "typescript receivers": (
        "Queue.push",
        """
--- queue.ts
export interface Queue<T> {
  push(job: T): void
}
--- index.ts
export * from './queue'
--- list.ts
import type { Queue } from './index'
export class List implements Queue<string> {
  push(job: string) {} // IMPL
}
--- run.ts
import * as all from './index'
class Box<T> {
  constructor(readonly held: T) {}
}
export async function run(box: Box<all.Queue<1>>, queues: all.Queue<1>[], names: string[], what: any) {
  box.held.push(1) // SURE
  names.push('a')
  queues.forEach(queue => queue.push(1)) // SURE
  what.push(1) // MAYBE
}
""",
    ),
    "typescript constructors": (
        "Lamp.constructor",
        """
--- lamp.ts
export default class Lamp {
  constructor(watts: number) {}
}
--- use.ts
import Light from './lamp'
class Dim extends Light {
  constructor() {
    super(1) // SURE
  }
}
new Dim()
export const one = new Light(2) // SURE
""",
    ),
    "a use right after the definition": (
        "Range.atLeast",
        """
--- range.ts
class Range {
  atLeast(value: number) {
    return value
  }
  min = this.atLeast // SURE
}
""",
    ),
    "commonjs": (
        "shout",
        """
--- loud.js
function shout(words) {}

module.exports = { yell: shout, shout } // SURE
--- one.js
const loud = require('./loud')
const { shout: roar } = require('./loud') // SURE
loud.shout('a') // SURE
console.shout('a')
loud.yell('c') // SURE
roar('b') // SURE
""",
    ),
    "default export": (
        "shout",
        """
--- loud.js
module.exports = function shout(words) {}
--- one.jsx
const Roar = require('./loud') // SURE

export const view = () => <Roar /> // SURE
""",
    ),
    "component": (
        "BigButton",
        """
--- BigButton.vue
<template><button /></template>
--- Form.vue
<script setup>
import Submit from './BigButton.vue' // SURE
</script>
<template>
  <Submit /> <!-- SURE -->
</template>
""",
    ),
    "java receivers": (
        "Shape.area",
        """
--- a/Shape.java
package a;
public interface Shape {
    int area();
}
--- a/Square.java
package a;
public class Square implements Shape {
    int area;
    public int area() { return area; } // IMPL
}
--- b/Plot.java
package b;
import a.*;
import java.util.List;
class Plot {
    List<Shape> shapes;
    int area() { return 0; }
    void sum(java.awt.Region region, Square square) {
        area();
        shapes.get(0).area(); // SURE
        region.area();
        shapes.stream().map(Shape::area); // SURE
        square.area(); // MAYBE
    }
}
""",
    ),
    "java constructors": (
        "Pen.Pen",
        """
--- Tools.java
class Pen {
    Pen(int width) {}
}
--- Desk.java
class Desk {
    Pen spare;

    Object take() { return new Pen(1); } // SURE
}
""",
    ),
    "go implicit interfaces": (
        "Door.Open",
        """
--- go.mod
module house
--- door/door.go
package door

type Door interface {
	Open() error
	Shut()
}
--- gate/gate.go
package gate

type Gate struct{}

func (Gate *Gate) Open() error { return nil } // IMPL

type Jar struct{}

func (j Jar) Open() error { return nil }
--- gate/shut.go
package gate

func (g *Gate) Shut() {}
--- main.go
package main

import (
	"house/door"
	"house/gate"
	"os"
)

type hall struct{ door.Door }

func find() (*hall, error) { return nil, nil }

func main() {
	h, _ := find()
	h.Open() // SURE
	os.Open("x")
	gate.Jar{}.Open()
}
""",
    ),
}


def write(root, sample):
    marked = set()
    for part in sample.split("\n--- ")[1:]:
        path, _, text = part.partition("\n")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n", "utf-8")
        lines = enumerate(text.split("\n"), 1)
        marked |= {(path, at, why) for at, line in lines for mark, why in WHYS.items() if mark in line}
    return marked


def listed(pack):
    return {
        (span.path, line, why)
        for span in pack.spans
        for why in set(span.why) & set(WHYS.values())
        for line in range(span.start_line, span.end_line + 1)
    }


@pytest.mark.parametrize("sample", SAMPLES)
def test_uses_are_certain_possible_or_dropped(tmp_path, sample):
    name, files = SAMPLES[sample]
    marked = write(tmp_path, files)
    with ctxkit.open(tmp_path) as repo:
        assert listed(repo.symbol(name)) == marked
    with ctxkit.open(tmp_path) as repo:  # The scopes now come from the cache on disk.
        assert listed(repo.symbol(name)) == marked


def test_possible_uses_stand_last_under_a_heading_and_become_a_count_when_room_is_short(tmp_path):
    write(tmp_path, SAMPLES["python receivers"][1])
    with ctxkit.open(tmp_path) as repo:
        whole = repo.symbol("Oven.heat")
        cut = repo.symbol("Oven.heat", budget=whole.tokens - 1)
    before, after = whole.text.split("\nPossible references")
    assert "MAYBE" not in before and "SURE" not in after and "MAYBE" in after
    assert "MAYBE" not in cut.text and "Left out: 1 possible reference" in cut.text


def test_an_edit_to_another_file_changes_what_a_use_means(tmp_path):
    write(tmp_path, SAMPLES["python aliases"][1])
    with ctxkit.open(tmp_path) as repo:
        assert "map(neat" in repo.symbol("text/trim.py:clean").text
        (tmp_path / "text/__init__.py").write_text("from .wash import clean as tidy\n")
        assert "map(neat" not in repo.symbol("text/trim.py:clean").text
        assert "map(neat" in repo.symbol("text/wash.py:clean").text


def test_cycles_and_long_chains_end_and_hide_no_use(tmp_path):
    chain = "".join(f"v{at + 1} = v{at}\n" for at in range(400))
    (tmp_path / "a.py").write_text("from b import B, x\nclass A(B):\n    def ring(self):\n        pass\n")
    (tmp_path / "b.py").write_text(f"from a import A, x\nclass B(A): pass\nv0 = A()\n{chain}v400.ring()\nx.ring()\n")
    with ctxkit.open(tmp_path) as repo:
        text = repo.symbol("A.ring").text
    assert "v400.ring()" in text and "x.ring()" in text


def test_a_language_without_a_scope_query_says_that_names_are_matched(tmp_path):
    (tmp_path / "run.sh").write_text("greet() {\n  echo hi\n}\n\ngreet\n")
    with ctxkit.open(tmp_path) as repo:
        assert "not resolved, so they are matched by name" in repo.symbol("greet").text
