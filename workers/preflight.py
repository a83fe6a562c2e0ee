"""Start-up checks beyond the validation of settings."""

from agent.llm.protocol import Usage
from agent.router import classifier
from agent.router.tiers import list_tier_models
from config.errors import ConfigError
from config.routing import DIRECT
from config.settings import Settings
from models.tables.base import utcnow
lazy from connectors.llm.prices import compute_cost_usd


def run_preflight(settings: Settings) -> set[str]:
    """Raise `ConfigError` for an unusable router, pin or price.

    Return the providers that have a key and a tier.
    """
    classifier.load_classifier(settings.routing.model)
    pin = settings.routing.pin
    if pin and pin != DIRECT and not list_tier_models(pin, settings):
        variable = f"{settings.tiers[pin].provider}_api_key".upper()
        raise ConfigError(f"routing.pin is {pin!r}, but no provider for that tier has a key. Set {variable}.")
    usable = [tier for tier in settings.tiers.values() if settings.providers[tier.provider].api_key]
    for tier in usable:
        compute_cost_usd(tier.model, Usage(), utcnow(), settings)
    return {tier.provider for tier in usable}
