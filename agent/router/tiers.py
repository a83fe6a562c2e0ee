"""Lists the models that can serve a tier, given the API keys that are set."""

from dataclasses import dataclass

from config.providers import Tier
from config.settings import Settings


@dataclass(frozen=True, slots=True)
class CandidateModel:
    name: str
    tier: Tier
    may_write: bool
    is_verifier: bool = False


def list_tier_models(name: str, settings: Settings) -> list[CandidateModel]:
    """Return the tier `name` and then its fallback tiers. A fallback may write only if both tiers may."""
    if name not in settings.tiers:
        return []
    routed = settings.tiers[name]
    return [
        CandidateModel(each, tier, routed.writes and tier.writes)
        for each in (name, *routed.stand_ins)
        if (tier := settings.tiers.get(each)) and settings.providers[tier.provider].api_key
    ]


def list_verifier_models(writer_tier: str, settings: Settings) -> list[CandidateModel]:
    """Return the models of the `verify` route, or those of `writer_tier` if none of them has a key."""
    models = list_tier_models(settings.routing.routes["verify"], settings) or list_tier_models(
        writer_tier, settings
    )
    return [CandidateModel(model.name, model.tier, may_write=False, is_verifier=True) for model in models]


def get_higher_tier(name: str, settings: Settings) -> str | None:
    tier = settings.tiers.get(name)
    if settings.routing.pin or tier is None or not tier.escalates_to:
        return None
    return tier.escalates_to if list_tier_models(tier.escalates_to, settings) else None
