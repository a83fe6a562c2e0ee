import pytest

from tests.support.shops.harness import open_desk


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    with open_desk("builtin", tmp_path_factory.mktemp("home")) as harness:
        yield harness
