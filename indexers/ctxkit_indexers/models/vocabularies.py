"""tiktoken's encodings, with the vocabulary fetched here because tiktoken's own download can wait for ever."""

import binascii
import hashlib
import importlib.util
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.models import downloads
from ctxkit_indexers.models.downloads import part_of, supplied_folder
from ctxkit_indexers.system import write_whole

if TYPE_CHECKING:
    import tiktoken

_DOWNLOAD_SECONDS = 60
"""For a few megabytes from a host that has answered."""


def encoding_names() -> list[str]:
    from tiktoken_ext.openai_public import ENCODING_CONSTRUCTORS

    return list(ENCODING_CONSTRUCTORS)


def read_vocabulary(name: str, *, retry: bool) -> bytes:
    """The encoding's file, downloaded if need be. Raises DownloadFailed."""
    found = []

    def read(url: str, sha256: str) -> dict[bytes, int]:
        found.append(_vocabulary(url, sha256, retry))
        return {}

    _definition(name, read)
    return found[0]


def build_encoding(name: str, vocabulary: bytes) -> "tiktoken.Encoding":
    import tiktoken

    return tiktoken.Encoding(**_definition(name, lambda url, sha256: _ranks(vocabulary)))


def is_at_hand(name: str) -> bool:
    """Whether the vocabulary is on this machine. Far quicker than loading it."""
    found = []

    def look(url: str, sha256: str) -> dict[bytes, int]:
        found.append(_stored(url, sha256))
        return {}

    _definition(name, look)
    return all(found)


def download_vocabulary(name: str, portable: Path | None) -> None:
    """Into the portable folder, or else into ctxkit's cache: tiktoken's own may be a temporary folder."""

    def keep(url: str, sha256: str) -> dict[bytes, int]:
        folder = part_of(portable, "tiktoken") if portable else _own_folder()
        write_whole(folder / _file_name(url), _vocabulary(url, sha256, retry=True))
        return {}

    _definition(name, keep)


def _definition(name: str, load: Callable[[str, str], dict[bytes, int]]) -> Any:
    # A private copy of tiktoken's table of encodings, so that swapping its loader affects no one else.
    spec = importlib.util.find_spec("tiktoken_ext.openai_public")
    assert spec and spec.loader
    table = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(table)
    vars(table)["load_tiktoken_bpe"] = lambda url, expected_hash: load(url, expected_hash)
    # gpt2 is r50k_base in another file format.
    return table.ENCODING_CONSTRUCTORS["r50k_base" if name == "gpt2" else name]()


def _ranks(vocabulary: bytes) -> dict[bytes, int]:
    fields = vocabulary.split()
    count = len(fields) // 2
    ranks = range(count) if int(fields[-1]) == count - 1 else map(int, fields[1::2])  # They rise, and few skip any.
    return dict(zip(map(binascii.a2b_base64, fields[::2]), ranks, strict=True))


def _stored(url: str, sha256: str) -> bytes | None:
    tiktokens_name = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    for folder in (*_supplied_folders(), _own_folder()):
        for name in (tiktokens_name, _file_name(url)):
            with suppress(OSError):
                data = (folder / name).read_bytes()
                if hashlib.sha256(data).hexdigest() == sha256:
                    return data
    return None


def _vocabulary(url: str, sha256: str, retry: bool) -> bytes:
    if data := _stored(url, sha256):
        return data
    data = downloads.attempt(url, lambda: _download(url, sha256), retry=retry)
    with suppress(OSError):
        write_whole(_own_folder() / _file_name(url), data)
    return data


def _file_name(url: str) -> str:
    return url.rpartition("/")[2]


def _own_folder() -> Path:
    return cache_folder() / "tiktoken"


def _supplied_folders() -> Iterator[Path]:
    if portable := supplied_folder():
        yield part_of(portable, "tiktoken")
    for variable in ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"):
        if folder := os.environ.get(variable):
            yield Path(os.path.expanduser(folder))
            return
    yield Path(tempfile.gettempdir(), "data-gym-cache")


def _download(url: str, sha256: str) -> bytes:
    import requests

    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    data = bytearray()
    try:
        with downloads.with_timeout(
            lambda: requests.get(url, stream=True, timeout=downloads.ANSWER_SECONDS)
        ) as response:
            if not response.ok:
                raise OSError(f"HTTP {response.status_code}")
            for block in response.iter_content(1 << 12):
                data += block
                if time.monotonic() > deadline:
                    raise TimeoutError(f"not done in {_DOWNLOAD_SECONDS} s")
    except requests.RequestException as error:
        # Its own text is several lines long, and holds memory addresses.
        raise OSError(type(error).__name__) from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError("wrong checksum")
    return bytes(data)
