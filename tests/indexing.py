"""Small repositories, a quick embedder, and ways to see what an index did."""

import os
import subprocess
import sys
import threading
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

from ctxkit_indexers.build.index import Index
from ctxkit_indexers.build.vectors import VectorIndex
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.views.terms import parts_of, words_of

SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": (
        "RATE = 0.2\n\n\n"
        'def add_tax(amount):\n    """Add value added tax to a net amount."""\n    return amount * (1 + RATE)\n'
    ),
    "shop/cart.py": (
        "from shop.tax import add_tax\n\n\n"
        'class Cart:\n    """The items that a customer means to buy."""\n\n'
        "    def total(self):\n        return add_tax(sum(item.price for item in self.items))\n\n"
        "    def clear(self):\n        self.items = []\n"
    ),
    "shop/invoice.py": (
        "from .cart import Cart\nfrom .tax import add_tax\n\n\n"
        "class Invoice(Cart):\n    def total(self):\n        return add_tax(self.net) + self.postage\n"
    ),
    "shop/mail.py": (
        'def send_message(recipient, subject):\n    """Deliver an email over SMTP."""\n'
        "    return connect().post(recipient, subject)\n"
    ),
    "web/app.ts": 'import { formatPrice } from "./money";\n\nexport function show() {\n  return formatPrice(1);\n}\n',
    "web/money.ts": "export function formatPrice(cents: number) {\n  return `${cents / 100} EUR`;\n}\n",
    "README.md": "# Shop\n\nA cart, tax and invoices.\n\n## Postage\n\nEvery invoice adds postage to the total.\n",
}


class WordEmbedder:
    """Counts words into buckets. It needs no model, and remembers what it was asked."""

    def __init__(self, name="words", width=32):
        self.name, self.width, self.embedded = name, width, []

    def embed(self, texts):
        self.embedded += texts
        return self.embed_query(texts)

    def embed_query(self, texts):
        vectors = np.zeros((len(texts), self.width), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for part in (part for word in words_of(text) for part in parts_of(word)):
                vector[zlib.crc32(f"{self.name} {part}".encode()) % self.width] += 1
        return vectors


def modules(count, word="stock", functions=3):
    """A chain of Python files, each of which imports the one before."""
    return {
        f"depot/part{file}.py": f"from depot import part{max(file - 1, 0)}\n"
        + "".join(
            f'\n\ndef count_{word}_{file}_{at}(shelf):\n    """Count the {word} on shelf {at}."""\n'
            f"    return shelf.{word} + {file * at}\n"
            for at in range(functions)
        )
        for file in range(count)
    }


def quietly(*_):
    pass


def open_index(root):
    return closing(Index(root, SourceRules()))


def snapshot_of(root):
    with open_index(root) as index:
        return index.refresh(quietly).snapshot


def vectors_of(root, embedder):
    """The snapshot, its vector index and its completed view."""
    with open_index(root) as index:
        snapshot = index.refresh(quietly).snapshot
        vectors = VectorIndex(index.folder.path, index.cache_folder, embedder)
        vectors.complete(snapshot, quietly, threading.Event())
        return snapshot, vectors, vectors.view(snapshot)


def record_parsing(monkeypatch):
    """A list that gains the name of each file parsed in this process."""
    from ctxkit_indexers.build import parsing

    parsed, analyse = [], parsing.analyse
    monkeypatch.setattr(parsing, "analyse", lambda name, data: parsed.append(name) or analyse(name, data))
    return parsed


def python(*arguments, env=None, **options):
    """Another Python process, which can import this module."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"} | (env or {})
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=env, **options)
