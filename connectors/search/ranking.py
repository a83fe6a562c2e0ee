"""Ranks products for search and recommendations."""

from collections.abc import Mapping

from agent.shop import Product, ProductFilter
from connectors.search.index import Matches
from connectors.search.tokenizer import extract_index_terms, extract_query_words, strip_separators

_IN_DESCRIPTION = 0.6
_TITLE_LIKENESS = 0.5
_MIN_RELATIVE_SCORE = 0.5
_MIN_WORD_SCORE = 0.4
_BOUGHT_TOGETHER, _SIMILAR_TEXT, _SAME_CATEGORY, _SIMILAR_PRICE = 1.0, 0.15, 0.06, 0.01


def get_family_id(product: Product) -> str:
    return product.parent_id or product.id


def score_matches(matches: Matches) -> dict[str, float]:
    """Return a score from 0 to 1 for each product that matches any query word."""
    scores = {}
    for match in matches.found:
        if max((*match.in_title, *match.in_body), default=0) >= _MIN_WORD_SCORE:
            words = zip(matches.weights, match.in_title, match.in_body, strict=True)
            covered = sum(weight * max(title, _IN_DESCRIPTION * body) for weight, title, body in words)
            scores[match.key] = (covered + _TITLE_LIKENESS * match.title_likeness) / (1 + _TITLE_LIKENESS)
    return scores


def rank_keys(scores: Mapping[str, float]) -> list[str]:
    """Return the keys by descending score, without those below `_MIN_RELATIVE_SCORE` of the best."""
    floor = _MIN_RELATIVE_SCORE * max(scores.values(), default=0)
    return sorted((key for key in scores if scores[key] >= floor), key=lambda key: (-scores[key], key))


def matches_filter(product: Product, only: ProductFilter, *, trust_unknown_stock: bool = False) -> bool:
    price = product.price.major if product.price else None
    available = product.has_stock(only.min_stock)
    return (
        product.id not in only.exclude_ids
        and product.parent_id not in only.exclude_ids
        and (only.min_price is None or (price is not None and price >= only.min_price))
        and (only.max_price is None or (price is not None and price <= only.max_price))
        and (not only.min_stock or (trust_unknown_stock if available is None else available))
    )


def select_variant(variants: list[Product], query: str) -> Product:
    """Prefer the variant that `query` names by id or options, and then one in stock."""
    if len(variants) == 1:
        return variants[0]
    query_stems = {word.stem for word in extract_query_words(query)}

    def score_variant(variant: Product) -> tuple[bool, int, bool]:
        terms = extract_index_terms(f"{variant.name} {variant.options or ''}").split()
        return (
            strip_separators(variant.id) in query_stems,
            len(query_stems.intersection(terms)),
            bool(variant.has_stock(1)),
        )

    return max(variants, key=score_variant)


def score_recommendation(product: Product, other: Product, together: float, similar_text: float) -> float:
    prices = sorted(each.price.minor for each in (product, other) if each.price)
    return (
        _BOUGHT_TOGETHER * together
        + _SIMILAR_TEXT * similar_text
        + _SAME_CATEGORY * (product.category is not None and product.category == other.category)
        + _SIMILAR_PRICE * (prices[0] / prices[1] if len(prices) == 2 and prices[1] else 0)
    )
