import pytest

import gpfdask.regions as gl
from gpfdask.regions import repository, settings


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    """Queries run on threads, as they do for a user without a client."""
    monkeypatch.setattr(settings, "_configuration", settings.Configuration(cores=2))
    monkeypatch.setattr(repository, "_managers", [])


@pytest.fixture
def _on_a_cluster(client, _fresh_settings):
    gl.set_master(client)
