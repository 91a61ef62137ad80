"""Say which extra installs a framework that is missing."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"""{error}. In ctxkit's folder, run `pip install ".[{extra}]"`.""", name=error.name
        ) from error
