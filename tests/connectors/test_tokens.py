import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from connectors.tokens import SharedToken
from models.providers.oauth_tokens import Grant
from services.timeouts import enforce_timeout


class Vendor:
    """Each renewal kills the refresh token that it was given."""

    def __init__(self):
        self.issued = 0

    def renew(self, refresh_token):
        assert refresh_token == f"refresh-{self.issued}"
        self.issued += 1
        time.sleep(0.2)
        return Grant(f"access-{self.issued}", 3600, f"refresh-{self.issued}")


@pytest.fixture
def vendor():
    return Vendor()


@pytest.fixture
def workers(database, vendor):
    tokens = [SharedToken(database, "shop", vendor.renew) for _ in range(6)]
    tokens[0].store_grant(Grant("access-0", 0, "refresh-0"))
    return tokens


def test_workers_that_meet_an_expired_or_refused_token_renew_it_once(workers):
    def after_refusal(token):
        token.invalidate_token("access-1")
        return token.get_token()

    with ThreadPoolExecutor(len(workers)) as pool:
        assert set(pool.map(SharedToken.get_token, workers)) == {"access-1"}
        assert set(pool.map(after_refusal, workers)) == {"access-2"}


@pytest.mark.timeout(60, method="thread")
def test_a_deadline_during_renewal_does_not_lose_the_new_refresh_token(workers, vendor):
    with pytest.raises(TimeoutError), enforce_timeout(0.15):
        workers[0].get_token()
    assert workers[1].get_token() == "access-1"
    assert vendor.issued == 1


def test_a_failed_renewal_reaches_the_caller_and_the_next_worker_tries_again(database, workers):
    with pytest.raises(ZeroDivisionError):
        SharedToken(database, "shop", lambda _: 1 / 0).get_token()
    assert workers[0].get_token() == "access-1"
