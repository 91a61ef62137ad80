"""`python -m ctxkit_evals.providers semble aider` sets the rivals up."""

import sys
from typing import get_args

import click

from ctxkit import CtxkitError
from ctxkit_evals.providers.rivals import set_up
from ctxkit_evals.records import Rival


@click.command()
@click.argument("rivals", nargs=-1, required=True, type=click.Choice(get_args(Rival)))
@click.option("--python", default=sys.executable, help="The Python of their environments. Aider needs 3.10 to 3.12.")
def main(rivals: tuple[Rival, ...], python: str) -> None:
    """Install each of RIVALS in an environment of its own, in ctxkit's cache folder."""
    for rival in rivals:
        try:
            problem = set_up(rival, python)
        except CtxkitError as error:
            raise click.ClickException(str(error)) from error
        if problem:
            click.echo(f"warning: {rival}'s model could not be fetched: {problem}", err=True)
        click.echo(f"{rival} is ready" + (", without its own model. Run this again to retry." if problem else "."))


if __name__ == "__main__":
    main()
