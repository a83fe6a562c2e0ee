"""Matches a customer's words against product names."""

import re
from functools import lru_cache

from agent.json_utils import Json

_WORD = re.compile(r"[a-z0-9]+|[^\W_a-z0-9]+")
# Where the name of a thing ends: before its options, or where a name in two languages changes script.
_NAME_END = re.compile(r"[,(/|]| - |(?<=[가-힣]) (?=[a-z])|(?<=[a-z]) (?=[가-힣])")


def _extract_stems(text: str) -> list[str]:
    return [re.sub("(?<=[a-z]{2})e?s$|(?<=[a-z]{2})e$", "", word) for word in _WORD.findall(text.casefold())]


class _StemIndex:
    """Tests whether a text has a word. Korean nouns compound and take particles, so they match as substrings."""

    def __init__(self, stems: list[str]) -> None:
        self._stems, self._joined = set(stems), "".join(stems)

    def __contains__(self, word: str) -> bool:
        return word in self._stems if word.isascii() else word in self._joined


@lru_cache(maxsize=16)
def _index_text(text: str) -> _StemIndex:
    """Cached, because one request is compared with every line of an order."""
    return _StemIndex(_extract_stems(text))


def _extract_product_stems(product: Json) -> list[str]:
    return _extract_stems(f"{product['product_id']} {product['name']} {product.get('options', '')}")


def contain_all_words(products: list[Json], words: list[str]) -> bool:
    """Return whether every one of `words` occurs in the id, name or options of one of `products`."""
    stems = _StemIndex([stem for product in products for stem in _extract_product_stems(product)])
    return all(word in stems for word in set(_extract_stems(" ".join(words))))


def matches_name(product: Json, words: list[str]) -> bool:
    """Return whether `words` identify `product`. They must include its head noun or a model number."""
    said = _extract_stems(" ".join(words))
    nouns = [
        stems[-1] for part in _NAME_END.split(product["name"].casefold()) if (stems := _extract_stems(part))
    ]
    has_noun = any(
        word == noun or (not word.isascii() and (noun.endswith(word) or word.endswith(noun)))
        for word in said
        for noun in nouns
    )
    has_number = any(re.search(r"\d", word) and not word.isdigit() for word in said)
    return contain_all_words([product], words) and (has_noun or has_number or product["product_id"] in words)


def score_name_match(text: str, product: Json) -> int:
    """Return how many words of the product's name occur in `text`, or 100 if its id does."""
    stems, product_id = _index_text(text), product["product_id"]
    if (
        not product_id.isdigit()
        and product_id in text
        and re.search(rf"(?<![A-Za-z0-9]){re.escape(product_id)}(?![A-Za-z0-9])", text)
    ):
        return 100
    words = [word for word in _extract_stems(product["name"]) if len(word) > (2 if word.isascii() else 1)]
    return sum(word in stems for word in words if word not in ("the", "and", "for", "with"))
