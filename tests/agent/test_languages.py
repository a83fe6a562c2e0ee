import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.languages import detect_language
from config import templates


@pytest.mark.parametrize("previous", ["en", "ko", "ja"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¿Dónde está mi pedido ORD-1001?", "es"),
        ("donde esta mi pedido", "es"),
        ("QUIERO CANCELAR EL PEDIDO ORD-1004", "es"),
        ("¿Tienen el Laptop Stand en stock?", "es"),
        ("Quiero devolver la 요가 매트 porque llegó rota", "es"),
        ("注文ORD-1001はいつ届きますか？", "ja"),
        ("Studio Headphonesの在庫はありますか", "ja"),
        ("https://shop.example/products/studio-headphones の在庫はありますか", "ja"),
        ("요가 매트を返品したいです", "ja"),
        ("我的订单在哪里？", "zh"),
        ("Où est ma commande ORD-1001 ?", "fr"),
        ("Wo ist meine Bestellung?", "de"),
        ("Meu pedido ainda não chegou", "pt"),
        (unicodedata.normalize("NFD", "Đơn hàng của tôi ở đâu?"), "vi"),
        ("Где мой заказ?", "ru"),
        ("मेरा ऑर्डर कहाँ है?", "hi"),
        ("Where is my order?", "en"),
        ("Is the 요가 매트 in stock right now?", "en"),
        ("Is the 抹茶ラテ in stock?", "en"),
        ("Studio Headphones 재고 있나요?", "ko"),
        ("抹茶ラテ 재고 있나요?", "ko"),
        ("네", "ko"),
    ],
)
def test_language_is_detected(text, expected, previous):
    assert detect_language(text, previous) == expected


@pytest.mark.parametrize("previous", ["en", "ko"])
@pytest.mark.parametrize(
    "text",
    [
        "cancel oder",
        "wher is my ordr",
        "plz cancle ordr ORD-1004 asap",
        "I wanna Buy",
        "do ya ship to Dublin",
        "Where is my Crème de la Mer?",
        "Where is my order?\n\nИван Петров",
        "still no parcel ¯\\_(ツ)_/¯",
    ],
)
def test_terse_or_misspelt_english_is_english(text, previous):
    assert detect_language(text, previous) == "en"


@pytest.mark.parametrize("previous", ["en", "ko", "es", "ja"])
@pytest.mark.parametrize("text", ["", "ORD-1001", "ok", "sí", "👍", "返品", "mina@example.com 010-0000-0001"])
def test_short_text_keeps_previous_language(text, previous):
    assert detect_language(text, previous) == previous


@pytest.mark.parametrize(
    ("text", "previous"),
    [
        ("cancelar pedido ORD-1004", "es"),
        ("cancelar pedido por favor", "es"),
        ("cancelar pedido por favor", "pt"),
        ("ok thanks", "es"),
        ("Studio Headphones, Laptop Stand", "ja"),
        ("56 Example-ro, Yongsan-gu, Seoul", "es"),
        ("Calle de Ejemplo 12, Madrid", "en"),
    ],
)
def test_ambiguous_text_keeps_previous_language(text, previous):
    assert detect_language(text, previous) == previous


@settings(deadline=None)
@given(st.text())
def test_result_is_always_a_configured_language(text):
    assert detect_language(text, "en") in templates.list_detected_languages()


def test_plain_english_and_korean_do_not_import_the_identifier():
    script = (
        "import sys; from agent.languages import detect_language;"
        "print(detect_language('Where is my order?', 'en'), detect_language('배송 언제 와요?', 'en'),"
        " 'py3langid' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=templates.WORDING_DIRECTORY.parents[1], text=True
    )
    assert output.split() == ["en", "ko", "False"]


def test_masking_markers_do_not_affect_detection():
    assert detect_language("카드번호 [card number removed] 이에요", "ko") == "ko"
    assert detect_language("[resident number removed]", "ko") == "ko"
