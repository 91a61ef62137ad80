"""Run a command, and turn every expected failure into one line and an exit status."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from ctxkit.api.verbs import VERBS
from ctxkit.cli import memory, review, team
from ctxkit.cli.agents import ask, serve
from ctxkit.cli.commands import command_for, index, pack, search, status
from ctxkit.cli.doctor import doctor, download
from ctxkit.cli.setup import hook, setup
from ctxkit.cli.skills import skills
from ctxkit.cli.traces import traces
from ctxkit_indexers.errors import CtxkitError, UsageError

_PLUGINS = "ctxkit.commands"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""At Python's 700, the collector goes through the modules being imported again and again."""


class _Commands(click.Group):
    """The built-in commands, and those that other packages add through an entry point."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from importlib.metadata import entry_points

        return [*self.commands, *sorted(entry_points(group=_PLUGINS).names - self.commands.keys())]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        from importlib.metadata import entry_points

        return next((entry.load() for entry in entry_points(group=_PLUGINS, name=cmd_name)), None)


@click.group(
    cls=_Commands,
    commands=[
        index,
        pack,
        search,
        *(command_for(verb) for verb in VERBS.values() if verb.help),
        ask,
        team.handoff,
        team.group,
        review.group,
        memory.group,
        serve,
        status,
        setup,
        hook,
        skills,
        traces,
        doctor,
        download,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ctxkit", prog_name="ctxkit")
def program() -> None:
    """Decide what a language model gets to see of a repository."""


def run() -> NoReturn:
    """Be the whole process, which allows what a library must not do."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads spin when numpy is imported, and get no work.
    finished: list[int] = []
    atexit.register(_leave_at_once, finished)  # First, so that it runs after every other handler.
    finished.append(main())
    sys.exit(finished[0])


def _leave_at_once(finished: Sequence[int]) -> None:
    """Freeing a vocabulary piece by piece takes longer than several packs."""
    if finished:
        with contextlib.suppress(OSError, ValueError, AttributeError):  # Python's own exit deals with a closed stream.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(finished[0])


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        # On Windows click would expand globs and variables, in a query or an --include too.
        exit_status = program.main(arguments, "ctxkit", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ctxkit"
        return _fail(f"{error.format_message()} See `{command} --help`.", 2)
    except CtxkitError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except click.Abort:
        return _fail("interrupted. Finished work is kept.", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would fail to flush it on exit.
        return 1
    except OSError as error:
        return _fail(f"{error}.", 1)
    return exit_status if isinstance(exit_status, int) else 0


def _fail(message: str, exit_status: int) -> int:
    click.echo(f"error: {' '.join(message.splitlines())}", err=True)
    return exit_status
