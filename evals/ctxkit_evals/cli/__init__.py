"""`ctxkit eval`. A command imports the heavy libraries only when it runs, so that `--help` stays quick."""

import importlib

import click

_HOMES = {
    "compare": "run",
    "run": "run",
    "mine": "run",
    "explain": "run",
    "report": "run",
    "replay": "studies",
    "team": "studies",
    "traces": "studies",
    "memory": "studies",
    "train": "studies",
    "train-vectors": "studies",
    "answer": "answer",
    "sweep": "answer",
    "ragas": "answer",
}


class _EvalCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        module = importlib.import_module(f"{__name__}.{_HOMES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group("eval", cls=_EvalCommands)
def evaluate() -> None:
    """Measure how often a pack had the right fact, and explain the misses."""
