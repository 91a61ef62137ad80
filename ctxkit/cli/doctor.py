"""The commands that prepare a machine: `doctor` checks the installation, and `download` fetches the models."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ctxkit.cli import terminal
from ctxkit.cli.terminal import print_json, print_result, print_warnings
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import gather, messages, warn
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.config.settings import Config

_repo = click.option(
    "--repo",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The repository whose config counts. [default: .]",
)


@click.command()
@_repo
@terminal.config
@terminal.as_json
def doctor(repo: Path, config: str | None, as_json: bool) -> int:
    """Check the model, tokenizer, grammars and cache.

    Each part is really used, and nothing is downloaded. The exit status is 1 if one is broken.
    """
    from ctxkit.cli.checks import run_checks

    checks = []
    for check in run_checks(repo, config):
        checks.append(check)
        if not as_json:
            print_result(f"{check.state:<9}{check.name:<11}{printable(check.detail)}\n")
    is_sound = all(check.state != "broken" for check in checks)
    if as_json:
        print_json({"ok": is_sound, "checks": checks})
    return 0 if is_sound else 1


@click.command()
@click.option("--to", metavar="FOLDER", help="Also copy them into this folder, for a machine with no network.")
@_repo
@terminal.config
def download(to: str | None, repo: Path, config: str | None) -> None:
    """Fetch the configured model and tokenizer.

    For a machine with no network, carry the FOLDER of --to there, and set CTXKIT_MODELS_DIR to it.
    """
    from ctxkit.config.load import ConfigSources

    if to == "":
        raise click.UsageError("--to needs a folder.")
    portable = Path(os.path.expanduser(to)).absolute() if to else None
    count = 0
    place, remedy = (f"in {portable}", "--to") if portable else ("on this machine", "CTXKIT_CACHE_DIR")
    try:
        with gather() as notices:
            for name in _download_all(ConfigSources(config).load(repo), portable):
                count += 1
                print_result(printable(f"{name} is {place}.") + "\n")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CtxkitError(
            f"nothing more can be saved {place} ({error.strerror or error}). Free space, or change {remedy}."
        ) from error
    print_warnings(messages(notices))
    if not count:
        print_result("This config needs no download.\n")
    elif portable:
        print_result("Where there is no network, set CTXKIT_MODELS_DIR to a copy of that folder.\n")


def _download_all(config: "Config", portable: Path | None) -> Iterator[str]:
    """Names each thing once it is on this machine, and in the portable folder if one is given."""
    from ctxkit_indexers.models import LocalModel, download_tokenizer, load_embedder

    settings, tokenizer, own = config.embeddings, config.pack.tokenizer, []
    if settings.prose_backend != "none":
        embedder = load_embedder(settings.prose_backend, settings.model, retry=True)
        assert isinstance(embedder, LocalModel)
        embedder.embed([""])  # A damaged copy must not be carried to where it cannot be replaced.
        if not embedder.files.hub_name:
            own.append(settings.model)
        else:
            if portable:
                embedder.files.copy_to(portable)
            yield embedder.files.hub_name
    if download_tokenizer(tokenizer, portable):
        yield tokenizer
    elif tokenizer != "bytes":
        own.append(tokenizer)
    if portable:
        for path in own:
            warn("config", f"your config names {path} by its path, so it is not in the folder. Copy it too.")
