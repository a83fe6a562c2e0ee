"""The compose file's own commands, run against local servers. No Docker engine is needed."""

import os
import re
import shlex
import subprocess

import httpx2
import yaml

from tests.support.servers import Redis, find_program, wait_until
from tests.support.stack import API_KEY, ROOT

COMPOSE = ROOT / "docker-compose.yml"
SECRETS = {"DESKHAND_API_KEY": API_KEY, "POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}


def test_the_file_is_valid_and_has_no_default_password():
    def validate(secrets):
        command = [
            find_program("docker-compose"),
            "--env-file",
            os.devnull,
            "-f",
            COMPOSE,
            "config",
            "--quiet",
        ]
        return subprocess.run(
            command, env={"PATH": os.environ["PATH"]} | secrets, capture_output=True, text=True
        )

    assert validate(SECRETS).returncode == 0
    for name in SECRETS:
        assert name in validate(SECRETS | {name: ""}).stderr


def test_every_deskhand_service_mounts_the_input_and_output_directories():
    expected = ["./files:/home/deskhand/files:ro", "./results:/home/deskhand/results"]
    services = [each for each in yaml.safe_load(COMPOSE.read_text())["services"].values() if "build" in each]
    assert services and all(each["volumes"] == expected for each in services)
    assert "WORKDIR /home/deskhand\n" in (ROOT / "Dockerfile").read_text()
    assert {"files", "results"} <= set((ROOT / ".dockerignore").read_text().split())


def test_its_commands_answer_a_ticket_and_pass_their_health_checks(new_stack):
    text = re.sub(r"(?<!\$)\$\{(\w+):\?[^}]*\}", lambda match: SECRETS[match[1]], COMPOSE.read_text())
    services = yaml.safe_load(text)["services"]
    with (
        Redis(services["redis"]["command"][1:], "two") as redis,
        new_stack("production", sample=False) as stack,
    ):
        stack.env["DESKHAND_BROKER_URL"] = redis.url
        # Only addresses differ: here every service shares one loopback interface.
        local = {"0.0.0.0": "127.0.0.1", "8000": str(stack.port), "5555": str(stack.flower_port)}

        def localised(words):
            return shlex.split(
                re.sub("|".join(map(re.escape, local)), lambda m: local[m[0]], shlex.join(words))
            )

        stack.run_command(*services.pop("migrate")["command"])
        stack.run_command("shop", "import", "--sample")
        ours = [service for service in services.values() if "build" in service]
        for service in ours:
            stack.spawn_command(*localised(service["command"]))
        stack.wait_until_up()

        assert "680012345671" in stack.run_ticket("Where is order ORD-1001?")["replies"][0]["text"]
        assert redis.client.config_get("appendonly") == {"appendonly": "yes"}
        assert redis.client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
        for service in ours:
            _, tool, *arguments = localised(service["healthcheck"]["test"])
            if tool == "deskhand":
                wait_until(
                    lambda arguments=arguments: stack.run_command(*arguments, check=False).returncode == 0
                )
            else:
                wait_until(
                    lambda url=arguments[-1]: httpx2.get(url).is_success, ignoring=httpx2.TransportError
                )
