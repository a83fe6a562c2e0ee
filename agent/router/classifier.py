"""Logistic regression over words and character n-grams."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from config.router_files import read_model

_WORD = re.compile(r"[a-z_]+(?:'[a-z]+)?|[가-힣ㄱ-ㅣ]+|\d+|[^\W\d]+")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def is_korean(word: str) -> bool:
    return "가" <= word[0] <= "힣"


def _extract_ngrams(text: str, *sizes: int) -> list[str]:
    return [text[at : at + size] for size in sizes for at in range(len(text) - size + 1)]


@lru_cache(maxsize=20_000)
def _extract_word_features(word: str) -> tuple[str, ...]:
    """Return n-grams, which survive typos.

    Korean is decomposed into jamo, because a typo alters a whole syllable.
    """
    if is_korean(word):
        return (f"<{word}>", *_extract_ngrams(unicodedata.normalize("NFD", word), 4))
    return (f"<{word}>", f"={word}", *(() if word[0] == "_" else _extract_ngrams(f"<{word}>", 4)))


def extract_features(clause: str) -> set[str]:
    found = ["0" if word.isdigit() else word for word in split_words(clause)]
    pairs = [f"{first} {second}" for first, second in pairwise(["^", *found, "$"])]
    skips = [f"{first} * {third}" for first, third in zip(found, found[2:], strict=False)]
    # Korean spacing is a matter of taste, so syllables are read across it.
    syllables = _extract_ngrams("".join(filter(is_korean, found)), 1, 2, 3)
    return {*pairs, *skips, *syllables, *(each for word in found for each in _extract_word_features(word))}


class Classifier:
    def __init__(self, model: Mapping[str, Any]) -> None:
        self.intents: list[str] = model["intents"].tolist()
        names = model["features"].tobytes().decode().split("\n")
        self._rows = {name: row for row, name in enumerate(names)}
        self._weights = model["weights"].astype(np.float32) * model["scale"]
        self._bias = model["bias"]
        # The words that a plain request of each kind is made of, leaving out names of products.
        self.plain_words = {
            intent: frozenset(listed.split())
            for intent, listed in zip(
                self.intents, model["words"].tobytes().decode().split("\n"), strict=True
            )
        }

    def predict_probabilities(self, clause: str) -> dict[str, float]:
        """Return each intent's probability.

        Unknown features count towards the norm, which lowers confidence.
        """
        found = extract_features(clause)
        rows = [row for name in found if (row := self._rows.get(name)) is not None]
        scores = self._weights[rows].sum(axis=0) / len(found) ** 0.5 + self._bias
        odds = np.exp(scores - scores.max())
        return dict(zip(self.intents, (odds / odds.sum()).tolist(), strict=True))


@cache
def load_classifier(path: Path) -> Classifier:
    return Classifier(read_model(path))
