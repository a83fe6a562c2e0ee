"""Extracts the links, dates, amounts and identifiers from a text."""

import re
import unicodedata
from dataclasses import dataclass, field

from agent.validation.amounts import Amount, take_amounts
from agent.validation.dates import Day, take_days

_LOOK_ALIKES = str.maketrans("‐‑‒−’‘。", "----''.", "\u00ad\u200b\u200c\u200d\u2060\ufeff*`")
_ENDINGS = (
    "com|net|org|info|biz|io|co|kr|jp|cn|ru|uk|de|us|eu|me|ly|gl|gg|cc|to|tv|ai|app|dev|xyz|top|shop|store|site"
    "|online|link|click|page|help|support|example|test"
)
_TAIL = r"[^\s<>\"')\]가-힣]"
_LINK = re.compile(
    rf"(?<![A-Za-z0-9._%+-])(?:(?:[a-z]{{2,10}}://|www\.|javascript:|data:[a-z]+/)[^\s<>\"')\]]{_TAIL}{{0,2000}}"
    r"|[a-z0-9._%+-]{1,64}@(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}"
    rf"|(?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:[a-z]{{2,24}}/{_TAIL}{{1,2000}}|(?-i:{_ENDINGS}|COM|NET)(?![a-z0-9]))"
    rf"|\d{{1,3}}(?:\.\d{{1,3}}){{3}}[/:]{_TAIL}{{0,2000}})",
    re.IGNORECASE,
)
_STARRED_ADDRESS = re.compile(r"(?<!\S)\w[\w.]{0,20}\*{3}[\w.*]{0,40}@[\w.-]{1,80}", re.ASCII)
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:\d{3,6}(?: \d{3,6}){1,5}(?![\w-])|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*)", re.A
)
_ORDER_LABEL = re.compile(
    r"(?:(?<!can )(?<!to )(?<!you )order|주문)(?: ?(?:number|no\.|id|번호)(?: is|[는은:])?)? ?#?\Z",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"(?:e\.g\.|for example|looks? like|such as|예시?[:)]),? ?['\"“]?#?$", re.IGNORECASE)
_COUNTED = re.compile(r" ?(?:[건개일회번]|of\b|more\b|units?\b|items?\b|days?\b|times\b)")


@dataclass(frozen=True, slots=True)
class Token:
    """A word with a digit in it. `is_order` says that the text calls it an order."""

    text: str
    is_order: bool
    is_example: bool

    @property
    def needs_source(self) -> bool:
        if self.is_example or not re.search("[^\\D0]", self.text):
            return False
        is_range = re.fullmatch(r"\d{1,3}-\d{1,3}(?:-?[a-z]+)?", self.text)
        is_coded = re.fullmatch(r"[A-Z]{2,}-\d+|[A-Z]\d{3}", self.text)
        return bool(self.is_order or is_coded or (sum(map(str.isdigit, self.text)) >= 4 and not is_range))


@dataclass(slots=True)
class Entities:
    links: list[str] = field(default_factory=list)
    days: list[Day] = field(default_factory=list)
    amounts: list[Amount] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)


def normalise_characters(text: str) -> str:
    """Replace look-alike characters and remove invisible ones, which could hide an entity."""
    return _STARRED_ADDRESS.sub("", unicodedata.normalize("NFKC", text)).translate(_LOOK_ALIKES)


def normalise_id(identifier: object) -> str:
    """Return a key that is equal for every spelling of `identifier`."""
    return re.sub(r"[\W_]", "", str(identifier)).upper()


def _create_token(match: re.Match[str]) -> Token:
    text, start = match.string, match.start()
    labelled = _ORDER_LABEL.search(text, max(0, start - 24), start) and not _COUNTED.match(text, match.end())
    return Token(match[0], bool(labelled), bool(_EXAMPLE.search(text, max(0, start - 16), start)))


def extract_entities(text: str) -> Entities:
    """Return the entities in normalised `text`. Each span counts as one kind only."""
    links = [link.rstrip(".,;:!?") for link in _LINK.findall(text)]
    days, text = take_days(_LINK.sub(lambda link: " " * len(link[0]), text))
    amounts, text = take_amounts(text)
    tokens = [_create_token(each) for each in _TOKEN.finditer(text) if any(map(str.isdigit, each[0]))]
    return Entities(links, days, amounts, tokens)
