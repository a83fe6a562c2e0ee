from decimal import Decimal
from pathlib import Path

import pytest

from config import templates
from config.errors import ConfigError
from config.home import get_api_key


def test_each_layer_overrides_only_what_it_names(configure):
    Path("deskhand.toml").write_text('[tiers.opus]\nmodel = "a"\n[policy]\nauto_approve_up_to = 1')
    Path(".env").write_text("DESKHAND_POLICY__AUTO_APPROVE_UP_TO=2.5\nDESKHAND_LIMITS__STEPS=3\nOTHER=x")
    settings = configure(DESKHAND_LIMITS__STEPS="4")
    assert (settings.tiers["opus"].model, settings.tiers["opus"].provider) == ("a", "anthropic")
    assert (settings.policy.auto_approve_up_to, settings.limits.steps) == (Decimal("2.5"), 4)


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [
        ("DESKHAND_ROUTNG__PIN", "opus", "DESKHAND_ROUTNG__PIN"),
        ("DESKHAND_ROUTING__PINN", "opus", "routing.pinn: unknown key"),
        ("DESKHAND_ROUTING__PIN", "gpt", "routing.pin: no tier is named 'gpt'"),
        ("DESKHAND_POLICY__AUTO_APPROVE_UP_TO", "lots", "policy.auto_approve_up_to"),
        ("DESKHAND_SHOP__TIMEZONE", "Mars/Base", "shop.timezone"),
    ],
)
def test_a_bad_setting_is_named(configure, variable, value, named):
    with pytest.raises(ConfigError, match=named):
        configure(**{variable: value})


def test_the_generated_key_is_stable_and_private(settings):
    assert get_api_key(settings) == get_api_key(settings)
    assert not any(path.stat().st_mode & 0o077 for path in (settings.home, settings.home / "api_key"))


def test_both_languages_have_every_phrase():
    assert templates.load_reply_templates("ko").keys() == templates.load_reply_templates("en").keys()


@pytest.mark.parametrize("encoding", ["cp949", "utf-16", "utf-16-le"])
def test_env_file_in_another_encoding_is_named(configure, tmp_path, encoding):
    (tmp_path / ".env").write_text("DESKHAND_SHOP__NAME=가게\n", encoding)
    with pytest.raises(ConfigError, match=r"\.env is not UTF-8"):
        configure()
