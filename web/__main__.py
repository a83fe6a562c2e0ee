"""The entry point of the web process."""

import gc
import sys

gc.disable()

import uvicorn  # noqa: E402

from web.app import create_app  # noqa: E402
from workers.process import finish_loading, run_process  # noqa: E402


def run_server(host: str, port: int) -> None:
    app = create_app()
    finish_loading()
    sys.setswitchinterval(0.001)  # a thread that talks to the database waits this long after each call
    # No access log: some helpdesks put their token in the query string.
    uvicorn.run(app, host=host, port=port, log_config=None, access_log=False, timeout_graceful_shutdown=5)


run_process(lambda: run_server(sys.argv[1], int(sys.argv[2])))
