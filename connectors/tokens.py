"""An OAuth token that one worker renews on behalf of all."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from models.db.engine import AnyRow, Database
from models.providers import oauth_tokens
from models.providers.oauth_tokens import Grant
from models.tables.base import utcnow

POLL_S = 0.05


class SharedToken:
    """`renew` receives the stored refresh token, if any, and must time out well within `RENEWAL_LEASE`."""

    def __init__(self, database: Database, name: str, renew: Callable[[str | None], Grant]) -> None:
        self._database, self._name, self._renew = database, name, renew
        self._known: AnyRow | None = None

    def get_token(self) -> str:
        """Return a valid access token. Propagates any error of `renew`."""
        known = self._known
        while known is None or known.renew_at <= utcnow():
            with self._database.autocommit() as tx:
                known = oauth_tokens.load_token(tx, self._name)
                due = known is None or known.renew_at <= utcnow()
                claimed = oauth_tokens.claim_renewal(tx, self._name) if due else None
            if claimed:
                return self._renew_in_thread(claimed.refresh_token)
            if known and known.expires_at and known.expires_at > utcnow():
                break
            time.sleep(POLL_S)
        self._known = known
        return str(known.access_token)

    def invalidate_token(self, access_token: str) -> None:
        """Mark `access_token` as rejected by the vendor, so that the next call renews it."""
        with self._database.begin() as tx:
            oauth_tokens.expire_token(tx, self._name, access_token)
        self._known = None

    def store_grant(self, grant: Grant) -> None:
        with self._database.begin() as tx:
            oauth_tokens.save_token(tx, self._name, grant)
        self._known = None

    def _renew_in_thread(self, refresh_token: str | None) -> str:
        """Renew in a thread, so that the caller's timeout cannot discard a rotated refresh token."""

        def renew_token() -> str:
            try:
                grant = self._renew(refresh_token)
            except Exception:
                with self._database.begin() as tx:
                    oauth_tokens.release_renewal(tx, self._name)
                raise
            self.store_grant(grant)
            return grant.access_token

        executor = ThreadPoolExecutor(max_workers=1)
        renewal = executor.submit(renew_token)
        executor.shutdown(wait=False)
        return renewal.result()
