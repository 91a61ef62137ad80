import importlib
import re
from pathlib import Path

import pytest

import ctxkit_indexers
from indexing import python

INITS = sorted(Path(ctxkit_indexers.__path__[0]).glob("*/__init__.py"))
PACKAGES = [f"ctxkit_indexers.{init.parent.name}" for init in INITS if "lazy_loader" in init.read_text()]


@pytest.mark.parametrize("name", PACKAGES)
def test_every_published_name_exists_and_is_known_to_type_checkers(name):
    package = importlib.import_module(name)
    assert package.__all__ and all(hasattr(package, published) for published in package.__all__)
    assert sorted(re.findall(r" as (\w+)", Path(package.__file__).read_text())) == package.__all__


def test_importing_a_package_loads_none_of_its_modules():
    script = f"import sys, {', '.join(PACKAGES)}; print(*sorted(m for m in sys.modules if 'ctxkit_indexers.' in m))"
    with python("-c", script) as process:
        assert process.stdout.read().split() == PACKAGES
