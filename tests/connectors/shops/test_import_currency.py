import pytest

from agent.money import Money
from config.errors import InputError
from connectors.shops.builtin.catalogue import Catalogue
from connectors.shops.builtin.importer import import_shop
from models.db.engine import Database
from models.db.migrate import migrate_database


@pytest.mark.parametrize("row", ["원피스,42000", "원피스,9995", "Dress,59.99", "Dress,$60", "Dress,¥6000"])
def test_currency_is_never_guessed(settings, tmp_path, row):
    migrate_database(database := Database(settings))
    (path := tmp_path / "products.csv").write_text(f"product_id,name,price\nP1,{row}\n", "utf-8")
    with pytest.raises(InputError, match=r"row 2.*shop\.currency"):
        import_shop(path, database, settings)
    assert Catalogue(database).find_product("P1") is None


@pytest.mark.parametrize(
    ("currency", "cell", "expected"),
    [
        ("KRW", "9995", Money(9995, "KRW")),
        ("CAD", "$60", Money(6000, "CAD")),
        ("", "US$5", Money(500, "USD")),
        ("", "", None),
    ],
)
def test_currency_comes_from_the_setting_or_the_cell(configure, tmp_path, currency, cell, expected):
    settings = configure(DESKHAND_SHOP__CURRENCY=currency)
    migrate_database(database := Database(settings))
    (path := tmp_path / "products.csv").write_text(f"product_id,name,price\nP1,Dress,{cell}\n")
    import_shop(path, database, settings)
    assert Catalogue(database).find_product("P1").price == expected
