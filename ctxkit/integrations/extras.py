"""How an adapter reaches its user: which extra installs a missing framework, and what was degraded."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"""{error}. In ctxkit's folder, run `pip install ".[{extra}]"`.""", name=error.name
        ) from error


def issue_warnings(texts: Iterable[str]) -> None:
    """A framework's own results have no place for them."""
    for text in texts:
        warnings.warn(f"ctxkit: {text}", stacklevel=2)
