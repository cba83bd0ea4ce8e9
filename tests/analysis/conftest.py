import sys

import pytest


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, own_tables_only):
    """Plug-ins that a test trains in this process are forgotten after it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("loaded_")]:
        del sys.modules[name]
