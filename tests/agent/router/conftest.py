import pytest

from config.settings import Settings
from connectors.shops.builtin.sample import import_sample
from connectors.shops.factory import open_shop
from models.db.engine import Database
from models.db.migrate import migrate_database
from tests.support.conversation import Conversation


@pytest.fixture(scope="package")
def talk(tmp_path_factory):
    """`talk("C002", keys=["deepseek"], routing={...})` opens a conversation with the sample shop."""
    home = tmp_path_factory.mktemp("router")
    database = Database(Settings(home=home))
    migrate_database(database)
    import_sample(database, Settings(home=home))
    shop = open_shop(Settings(home=home), database)

    def start(customer="C001", keys=("anthropic", "deepseek"), **sections):
        providers = {name: {"api_key": "unused"} for name in keys}
        return Conversation(shop, Settings(home=home, providers=providers, **sections), customer)

    yield start
    database.engine.dispose()
