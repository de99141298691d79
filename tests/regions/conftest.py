import pytest

import gpfdask.regions as gl
from gpfdask.regions import repository, settings


@pytest.fixture(autouse=True)
def _fresh_settings(client, monkeypatch):
    monkeypatch.setattr(settings, "_configuration", settings.Configuration())
    monkeypatch.setattr(repository, "_managers", [])
    gl.set_master(client)
