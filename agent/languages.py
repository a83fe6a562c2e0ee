"""Detects the language of a customer's message."""

import re
import unicodedata
from functools import cache

lazy from py3langid.langid import MODEL_FILE, LanguageIdentifier

from agent.masking.secrets import CARD, RESIDENT
from agent.router.entities import CONTACT
from config import router_files, templates

_MAX_IDENTIFIED_CHARACTERS = 1000
_MIN_LATIN_WORDS = 3
_MIN_LOWERCASE_WORDS = 2
_MIN_OTHER_SCRIPT_LETTERS = 4
_MIN_ENGLISH_WORD_SHARE = 0.6
_MIN_PROBABILITY = 0.4
_MIN_ODDS_OVER_ENGLISH = 50
_MIN_ODDS_OVER_PREVIOUS = 10

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
_HANGUL = "가-힣ㄱ-ㅣ"
_HANGUL_WORD = re.compile(f"[{_HANGUL}]+")
_LATIN_WORD = re.compile(f"[{_LATIN}]+(?:'[{_LATIN}]+)?")
# Greek to Khmer, kana and Han. Whole blocks, because `\w` excludes the combining vowels of Indic scripts.
_OTHER_SCRIPT_WORD = re.compile("[\u0370-\u10ff\u1200-\u17ff\u3041-\u30ff\u3400-\u9fff]+")
_URL_OR_ID = re.compile(r"https?://[!-~]+|(?<![A-Za-z_-])[A-Za-z_-]*+\d[A-Za-z\d_-]*")


@cache
def _load_identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(templates.list_detected_languages() & {*identifier.labels})
    return identifier


@cache
def _load_english_words() -> frozenset[str]:
    """Return the vocabulary of the router's English examples."""
    patterns = (pattern for language, _, pattern in router_files.read_examples() if language == "en")
    return frozenset(_LATIN_WORD.findall(" ".join(patterns).lower()))


def preload_detector() -> None:
    """Load the detector now. Inside a step, loading it would block the worker's lease renewal."""
    _load_identifier()
    _load_english_words()


def _identify_language(words: list[str], previous: str) -> str | None:
    """Return the most probable language of `words`, or None unless it clearly beats English and `previous`."""
    ranking: list[tuple[str, float]] = _load_identifier().rank(" ".join(words).lower())
    (language, probability), probabilities = ranking[0], dict(ranking)
    odds = {previous: _MIN_ODDS_OVER_PREVIOUS, "en": _MIN_ODDS_OVER_ENGLISH}
    thresholds = (probabilities.get(other, 0) * factor for other, factor in odds.items() if other != language)
    return language if probability >= max([_MIN_PROBABILITY, *thresholds]) else None


def _count_letters(words: list[str]) -> int:
    """Count the letters of `words`, except capitalised ones, which are often names of products or people."""
    return sum(len(word) for word in words if not word[0].isupper())


def _detect_latin_language(words: list[str], previous: str) -> str | None:
    # Text that is mostly capitalised is a name or an address.
    if len(words) < _MIN_LATIN_WORDS or sum(word.islower() for word in words) < _MIN_LOWERCASE_WORDS:
        return None
    # The identifier misreads terse or misspelt English. This check also avoids loading it for most messages.
    english_count = sum(word.lower() in _load_english_words() for word in words)
    if english_count > _MIN_ENGLISH_WORD_SHARE * len(words):
        return "en"
    return _identify_language(words, previous)


def detect_language(text: str, previous: str) -> str:
    """Return the ISO 639 code of the language of `text`, or `previous` if `text` is short or ambiguous."""
    text = CONTACT.sub(" ", unicodedata.normalize("NFC", text)).replace(CARD, " ").replace(RESIDENT, " ")
    sample = _URL_OR_ID.sub(" ", text[:_MAX_IDENTIFIED_CHARACTERS]).replace("’", "'")
    sample = sample.lower() if sample.isupper() else sample
    latin_words, other_words = _LATIN_WORD.findall(sample), _OTHER_SCRIPT_WORD.findall(sample)
    korean_words = _HANGUL_WORD.findall(text)
    other_letter_count = _count_letters(other_words)
    if other_letter_count >= max(_MIN_OTHER_SCRIPT_LETTERS, _count_letters(latin_words + korean_words)):
        return _identify_language(other_words, previous) or previous
    if korean_words and len(korean_words) >= len(re.findall(r"\b[a-z]+\b", text)):
        return "ko"
    if language := _detect_latin_language(latin_words, previous):
        return language
    # The script alone separates English from Korean, so two words are sufficient.
    if previous == "ko" and len(re.findall(r"\b[A-Za-z]{2,}\b(?![-_]?\d)", text)) > 1:
        return "en"
    return previous
