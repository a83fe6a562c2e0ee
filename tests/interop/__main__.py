"""Runs tickets against third-party servers: `python -m tests.interop [litellm] [ollama]`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from tests.interop.litellm_proxy import check_litellm
from tests.interop.ollama_server import check_ollama

CHECKS = {"litellm": check_litellm, "ollama": check_ollama}


def run_checks():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=CHECKS, help="default: all")
    parser.add_argument(
        "--cache-directory",
        type=Path,
        default=user_cache_path("deskhand-interop"),
        help="where programs are installed",
    )
    arguments = parser.parse_args()
    for name in arguments.names or CHECKS:
        with TemporaryDirectory() as work_directory:
            for result in CHECKS[name](arguments.cache_directory.absolute(), Path(work_directory)):
                print(f"ok    {result}", flush=True)


if __name__ == "__main__":
    run_checks()
