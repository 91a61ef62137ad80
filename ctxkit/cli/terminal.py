"""Standard input, results, warnings and progress bars."""

import contextlib
import dataclasses
import errno
import json
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

import ctxkit
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository

_LOG_INTERVAL = 10  # seconds between updates where standard error is a file


def query_from(argument: str) -> str:
    if argument != "-":
        return argument
    from ctxkit.retrieve.query import MOST_CHARACTERS
    from ctxkit_indexers.source import to_text

    data = sys.stdin.buffer.read(4 * MOST_CHARACTERS + 4)
    return data.decode() if data.isascii() else to_text(data)  # Plain ASCII is not worth the decoder's slow import.


def print_result(text: str) -> None:
    """Always UTF-8 and `\\n`, so that the bytes, and their token count, are the same on every system."""
    try:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL and sys.platform == "win32":  # Its word for a pipe that nobody reads.
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
        raise


def print_json(value: object) -> None:
    print_result(json.dumps(value, ensure_ascii=False, default=dataclasses.asdict) + "\n")


def print_output(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        print_result(text)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


class ProgressBars:
    """One bar for each stage that takes longer than a second."""

    def __init__(self) -> None:
        self._stage = ""
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage and done < total:
            from tqdm import tqdm

            tqdm.set_lock(threading.RLock())  # Its own is a system semaphore, which a killed process would leak.

            self.close()
            interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL
            self._stage = stage
            self._bar = tqdm(desc=stage, total=total, initial=done, unit="", delay=1, mininterval=interval)
        if stage == self._stage:
            self._bar.update(done - self._bar.n)
            if done >= total:
                self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._stage, self._bar = "", None


# Options that several commands share, and the repository that they name.

repo = click.option(
    "--repo", metavar="DIR|URL", multiple=True, help="A folder or a git URL. Can be repeated. [default: .]"
)
folder = click.option("--repo", metavar="DIR", default=".", help="The repository. [default: .]")
config = click.option("--config", metavar="FILE", help="A config file that overrides the others.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
include = click.option("--include", metavar="GLOB", multiple=True, help="Only files that match. Can be repeated.")
exclude = click.option("--exclude", metavar="GLOB", multiple=True, help="No files that match. Can be repeated.")
strategy = click.option("--strategy", metavar="NAME", help="A ranking and packing strategy, such as rrf.")
model_url = click.option(
    "--url", envvar="CTXKIT_MODEL_URL", show_envvar=True, help="The chat server, such as http://localhost:8080/v1."
)
model = click.option(
    "--model", envvar="CTXKIT_MODEL", show_envvar=True, help="The model's name. A key is read from CTXKIT_MODEL_KEY."
)


@contextlib.contextmanager
def opened(named: str | Sequence[str] | None, config_file: str | None) -> Iterator["Repository"]:
    """With no background work: a command leaves nothing running."""
    with (
        contextlib.closing(ProgressBars()) as bars,
        ctxkit.open(
            "." if named is None or named == () else named, config=config_file, background=False, progress=bars
        ) as repository,
    ):
        yield repository
