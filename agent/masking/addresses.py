"""Reduces an address to its city and district. Any part that may be a street is dropped."""

import re
from itertools import takewhile

from agent.json_utils import Json

_PROVINCES = "서울|부산|대구|인천|광주|대전|울산|세종|경기|강원|충북|충남|전북|전남|경북|경남|제주"
_KOREAN_AREA = re.compile(rf"{_PROVINCES}|[가-힣]{{1,8}}[시도군구]")
_POSTCODE = re.compile(r"\b(?:\d{4,6}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b")
_BELOW_DISTRICT = re.compile(
    r"\d|\b(?:street|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|place|close|terrace|square|apt"
    r"|apartment|suite|unit|flat|floor|building|tower|house|cottage|box|c/o|attn)\b|\w st\b|-(?:ro|gil|daero|dong)\b"
    r"|[가-힣](?:로|길|동|아파트|빌딩)\b",
    re.IGNORECASE,
)
_AREA_FIELDS = ("district", "city", "region", "state", "province", "country")


def extract_area(address: str | Json) -> str:
    if isinstance(address, dict):
        return ", ".join(str(address[field]) for field in _AREA_FIELDS if address.get(field))
    words = re.findall(r"[^\W\d]+", address[:200])
    if korean := list(takewhile(_KOREAN_AREA.fullmatch, words[words[:1] == ["대한민국"] :])):
        return " ".join(korean[:3])
    parts = re.split(r"[,\n]", address[:500])
    # Read from the end, as far as the street. The first part is never an area.
    from_end = (" ".join(_POSTCODE.sub("", part).split()) for part in reversed(parts[1:]))
    areas = [part for part in takewhile(lambda part: not _BELOW_DISTRICT.search(part), from_end) if part]
    return ", ".join(reversed(areas[:3]))
