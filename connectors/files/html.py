"""Turns an HTML message into the text that its reader would see."""

import re

from selectolax.lexbor import LexborHTMLParser

# A known tag, so that "size < 5" and "Mina <mina@example.com>" are not taken for markup.
_MARKUP = re.compile(
    r"</(?:a|b|blockquote|body|div|em|font|h[1-6]|html|i|li|p|pre|span|strong|table|td|u|ul)>|<(?:br|p|div)\s*/?>",
    re.IGNORECASE,
)
_BLOCKS = "address,article,blockquote,br,dd,div,dt,h1,h2,h3,h4,h5,h6,hr,li,p,pre,section,tr"
_BREAK = "\ue000"  # survives the folding of white space, as a line break in the source must not
MAX_TAGS = 5000  # parsing is quadratic in the depth of unclosed tags


def html_to_text(html: str) -> str:
    """Return the visible text of `html`, or `html` unchanged if it has more than `MAX_TAGS` tags."""
    if html.count("<") > MAX_TAGS:
        return html
    page = LexborHTMLParser(html)
    page.strip_tags(["head", "script", "style", "template"])
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td,th"):
        cell.insert_after(" ")
    lines = (" ".join(line.split()) for line in (page.body.text() if page.body else "").split(_BREAK))
    return "\n".join(filter(None, lines))


def to_plain_text(body: str) -> str:
    """Convert `body` from HTML if it contains a known tag, else return it unchanged."""
    return html_to_text(body) if "<" in body and _MARKUP.search(body) else body
