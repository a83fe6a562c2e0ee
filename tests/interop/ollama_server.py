"""A ticket against Ollama. The model is too small to call tools, so only the protocol is checked."""

import subprocess
from decimal import Decimal

from tests.interop.programs import (
    build_environment,
    install_conda_program,
    install_python_program,
    run_server,
)
from tests.support.servers import find_free_port
from tests.support.stack import Stack

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
OUTPUT_LIMIT = 4
# Ollama accepts tools only if the template names `.Tools`. Omitting them and the system prompt saves CPU time.
MODELFILE = '''FROM {weights}
PARAMETER num_thread 1
PARAMETER temperature 0
TEMPLATE """{{{{ if .Tools }}}}{{{{ end }}}}{{{{ range .Messages }}}}{{{{ if eq .Role "user" }}}}<|im_start|>user
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}{{{{ end }}}}<|im_start|>assistant
"""
'''
CONFIG = """
[routing]
pin = "small"
[providers.ollama]
api = "local"
base_url = "http://{address}/v1"
[tiers.small]
provider = "ollama"
model = "smollm2"
max_tokens = {output_limit}
"""


def download_weights(cache_directory):
    weights = cache_directory / "weights"
    names = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    if not all((weights / name).exists() for name in names):
        client = install_python_program(cache_directory / "hub", "hf", "huggingface_hub")
        # The client raises OverflowError if an inherited timeout exceeds the range of `poll`.
        env = build_environment(HF_HUB_DISABLE_UPDATE_CHECK="1", HF_HUB_ETAG_TIMEOUT="300")
        command = [client, "download", "--quiet", REPOSITORY, *names, "--local-dir", weights]
        subprocess.run(command, env=env, check=True)
    return weights


def check_ollama(cache_directory, work_directory):
    ollama = install_conda_program(cache_directory / "ollama", "ollama", "ollama=*=cpu*")
    (work_directory / "Modelfile").write_text(MODELFILE.format(weights=download_weights(cache_directory)))
    address = f"127.0.0.1:{find_free_port()}"
    env = build_environment(HOME=str(work_directory), OLLAMA_HOST=address, OLLAMA_NO_CLOUD="1")
    config = CONFIG.format(address=address, output_limit=OUTPUT_LIMIT)
    with (
        run_server([ollama, "serve"], work_directory, f"http://{address}/api/version", env),
        Stack(work_directory, env={"OLLAMA_API_KEY": "unused"}, config=config) as stack,
    ):
        created = subprocess.run(
            [ollama, "create", "smollm2"], cwd=work_directory, env=env, capture_output=True
        )
        assert created.returncode == 0, created.stderr[-2000:]
        stack.run_command("shop", "import", "--sample")
        assert "ok    ollama, tier small: smollm2" in stack.run_command("doctor").stdout
        report = stack.run_command(
            "doctor", env={"DESKHAND_PROVIDERS__OLLAMA__API": "openai"}, check=False
        ).stdout
        assert 'Set api = "local"' in report, report
        yield "Ollama: doctor accepts an untagged model name, and requires the local API"
        calls = stack.start_roles().run_ticket("Describe how to look after a wool coat.")["model_calls"]
    assert calls, "the ticket made no model call"
    for call in calls:
        assert (call["outcome"], call["output_tokens"]) == ("cut_off", OUTPUT_LIMIT), call
        assert Decimal(str(call["cost_usd"])) == 0, call
    yield "Ollama: the output limit is applied, and the call costs nothing"
