"""Count tokens as the user's model does, or with a stand-in where its vocabulary cannot be had."""

import functools
import os
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models.downloads import (
    REMEDY,
    DownloadFailed,
    ModelFiles,
    first_line,
    locate,
)
from ctxkit_indexers.models.o200k import PieceCounts, separable_parts
from ctxkit_indexers.models.vocabularies import (
    build_encoding,
    download_vocabulary,
    encoding_names,
    is_at_hand,
    read_vocabulary,
)

if TYPE_CHECKING:
    import tiktoken

_LONGEST_RUN = 500_000
"""tiktoken's pattern overflows its stack on a run of a million spaces, so a run over this is counted in parts."""
_WHITE_SPACE = re.compile(r"\s{64,}")
_LONGEST_REMEMBERED = 2000
_MOST_REMEMBERED = 20_000
_WORTH_AN_ENCODER = 1_000_000
"""Characters. Counting this many without tiktoken's encoder takes about as long as building it."""


@runtime_checkable
class Tokenizer(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vocabulary: it must change whenever the counts would."""

    def count(self, text: str) -> int: ...


@dataclass(frozen=True, slots=True)
class Counter:
    """A tokenizer made of a name and a counting function."""

    name: str
    function: Callable[[str], int]

    def count(self, text: str) -> int:
        return self.function(text)


BYTES = Counter("bytes", lambda text: len(text.encode(errors="surrogatepass")))
"""No byte-level tokenizer gives more tokens than bytes."""


Loaded = tuple[Tokenizer, tuple[str, ...]]

_STAND_IN = "openai-community/gpt2"

_loading = threading.Lock()
_loaded: dict[str, Loaded] = {}


def load_tokenizer(
    choice: str | Tokenizer | Callable[[str], int] = "o200k_base", *, retry: bool = False, lazy: bool = False
) -> Loaded:
    """The tokenizer, and a warning if it is a stand-in for the one chosen.

    A string is a tiktoken encoding, the path of a tokenizer.json, `hf:NAME` or `bytes`.
    A download that failed lately is tried again only with `retry`. `lazy` says that there may be little to count,
    so that a quick start matters more than a steady pace. The counts are the same.
    """
    if isinstance(choice, str):
        key = choice if not choice.endswith(".json") else os.path.abspath(os.path.expanduser(choice))
        with _loading:
            if key not in _loaded or (retry and _loaded[key][1]):
                _loaded[key] = _load(key, retry)
            loaded = _loaded[key]
        if isinstance(loaded[0], _Tiktoken) and not lazy:
            loaded[0].encoding()
        return loaded
    if isinstance(choice, Tokenizer):
        return choice, ()
    if callable(choice):
        return Counter(f"function:{getattr(choice, '__qualname__', type(choice).__qualname__)}", choice), ()
    raise UsageError("A tokenizer is a name, a function from text to a count, or an object with `name` and `count`.")


def prepare_tokenizer(choice: str) -> tuple[str, ...]:
    """Download what it needs, and return its warnings. A vocabulary that is here already is not loaded."""
    if choice not in _loaded and choice in encoding_names() and is_at_hand(choice):
        return ()
    return load_tokenizer(choice, retry=True)[1]


def download_tokenizer(choice: str, portable: Path | None) -> bool:
    """Fetch its files, and copy them to the portable folder. False if it has none to fetch. No stand-in will do."""
    if choice in encoding_names():
        try:
            download_vocabulary(choice, portable)
        except DownloadFailed as error:
            raise CtxkitError(
                f"The {choice} vocabulary could not be downloaded ({error}). "
                f"Check the network, or set TIKTOKEN_CACHE_DIR to a folder that holds {choice}.tiktoken."
            ) from error
        return True
    load_tokenizer(choice, retry=True)
    if not choice.startswith("hf:") or not (files := locate(choice.removeprefix("hf:"), _tokenizer_file)).hub_name:
        return False
    if portable:
        files.copy_to(portable)
    return True


def _load(choice: str, retry: bool) -> Loaded:
    if choice == BYTES.name:
        return BYTES, ()
    if choice.startswith("hf:"):
        return _from_hub(choice.removeprefix("hf:"), retry), ()
    if choice.endswith(".json"):
        path = Path(choice)
        return _from_file("file", ModelFiles(path.parent, (path.name,))), ()
    if choice not in encoding_names():
        import difflib

        close = difflib.get_close_matches(choice, [*encoding_names(), BYTES.name], n=1, cutoff=0.5)
        guess = f"hf:{choice}" if "/" in choice else next(iter(close), "")
        remedy = "Use a tiktoken encoding such as o200k_base, the path of a tokenizer.json, hf:NAME or bytes."
        raise UsageError(f"There is no tokenizer {choice!r}. " + (f"Did you mean {guess!r}?" if guess else remedy))
    try:
        return _Tiktoken(choice, read_vocabulary(choice, retry=retry)), ()
    except DownloadFailed as error:
        return _stand_in(choice, error.outcome, retry)


def _stand_in(choice: str, outcome: str, retry: bool) -> Loaded:
    try:
        tokenizer, used = _from_hub(_STAND_IN, retry), f"with {_STAND_IN}, which usually counts more"
    except CtxkitError:
        tokenizer, used = BYTES, "as bytes, which is about four times too many"
    warning = f"The {choice} vocabulary {outcome}, so tokens are counted {used}. {REMEDY}."
    return tokenizer, (warning,)


def _from_hub(name: str, retry: bool) -> Counter:
    if not name:
        raise UsageError(f"hf: needs a model's name, as in hf:{_STAND_IN}.")
    try:
        files = locate(name, _tokenizer_file, retry=retry)
    except (DownloadFailed, OSError) as error:
        raise CtxkitError(
            f"The tokenizer hf:{name} could not be downloaded ({first_line(error)}). "
            "Check its name and run `ctxkit download`, or give the path of its tokenizer.json."
        ) from error
    return _from_file(f"hf:{files.hub_name}" if files.hub_name else "file", files)


def _tokenizer_file(listing: Collection[str]) -> list[str]:
    if "tokenizer.json" not in listing:
        raise FileNotFoundError("it has no tokenizer.json")
    return ["tokenizer.json"]


def _from_file(label: str, files: ModelFiles) -> Counter:
    path = files.folder / files.names[0]
    try:
        return _file_counter(f"{label}@{files.digest()[:12]}", path)
    except Exception as error:  # tokenizers raises plain Exception.
        raise UsageError(
            f"The tokenizer {path} cannot be read ({first_line(error)}). Give the path of a valid tokenizer.json."
        ) from error


class _Tiktoken:
    """One of tiktoken's encodings. For the default one, its encoder is built only once that pays."""

    def __init__(self, name: str, vocabulary: bytes) -> None:
        self.name, self._vocabulary = name, vocabulary
        self._remembered = functools.lru_cache(_MOST_REMEMBERED)(self._count)
        self._building = threading.Lock()
        self._encoding: tiktoken.Encoding | None = None
        self._pieces: PieceCounts | None = None
        self._characters = 0

    def count(self, text: str) -> int:
        """A pack's lines are counted as they are chosen, so the count of its finished text mostly looks them up."""
        if len(text) > _LONGEST_RUN:
            runs = (run.span() for run in _WHITE_SPACE.finditer(text))
            cuts = [cut for start, end in runs for cut in range(start + _LONGEST_RUN, end, _LONGEST_RUN)]
            return sum(self._count(text[start:end]) for start, end in pairwise([0, *cuts, len(text)]))
        parts = separable_parts(text) if self.name == "o200k_base" else [text]
        if len(text) <= _LONGEST_REMEMBERED or max(map(len, parts)) <= _LONGEST_REMEMBERED:
            return sum(map(self._remembered, parts))
        return self._count(text)

    def encoding(self) -> "tiktoken.Encoding":
        with self._building:
            if self._encoding is None:
                self._pieces = None
                self._encoding = build_encoding(self.name, self._vocabulary)
            return self._encoding

    def _count(self, text: str) -> int:
        if self._encoding:
            return len(self._encoding.encode_ordinary(text))
        self._characters += len(text)
        if self.name == "o200k_base" and self._characters < _WORTH_AN_ENCODER:
            pieces = self._pieces = self._pieces or PieceCounts(self._vocabulary)
            if (count := pieces.count(text)) is not None:
                return count
        return len(self.encoding().encode_ordinary(text))


def _file_counter(name: str, path: Path) -> Counter:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # `<|endoftext|>` in a file is plain text.

    def count(text: str) -> int:
        valid = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return len(tokenizer.encode(valid, add_special_tokens=False))

    return Counter(name, _remembering(count))


def _remembering(count: Callable[[str], int]) -> Callable[[str], int]:
    """Frames, signatures and short bodies come up again from one pack to the next."""
    remembered = functools.lru_cache(_MOST_REMEMBERED)(count)
    return lambda text: remembered(text) if len(text) <= _LONGEST_REMEMBERED else count(text)
