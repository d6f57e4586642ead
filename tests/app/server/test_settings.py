import re

from app.server.runtime.settings import Settings
from tests.support.server import ROOT


def test_the_manual_lists_every_setting_with_its_default(monkeypatch):
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    table = dict(re.findall(r"^\| `STATEPATH_(\w+)` \| `?([^|`]+)`? \|", page, re.MULTILINE))
    assert table.keys() - {"CACHE_DIR"} == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        if not field.default_factory and field.default not in (None, ()):
            monkeypatch.setenv(f"STATEPATH_{name.upper()}", table[name.upper()].replace(",", ""))
            assert getattr(Settings(), name) == field.default


def test_the_address_that_kubernetes_puts_in_the_port_is_passed_over(monkeypatch):
    monkeypatch.setenv("STATEPATH_PORT", "tcp://10.96.0.17:80")
    assert Settings().port == 8000


def test_a_model_may_take_the_whole_memory_budget_by_default():
    assert Settings(memory_bytes=1000).max_model_bytes == 1000


def test_settings_are_read_as_people_write_them(monkeypatch):
    written = {"LOG_LEVEL": "DEBUG", "API_KEYS": " one, two,", "PORT": "", "MEMORY_BYTES": "1 GB"}
    for name, value in written.items():
        monkeypatch.setenv(f"STATEPATH_{name}", value)
    settings = Settings()
    assert (settings.log_level, settings.port, settings.memory_bytes) == ("debug", 8000, 10**9)
    assert settings.api_keys == ("one", "two")
    assert "two" not in repr(settings)
