"""A ticket through a LiteLLM proxy in front of the model simulator, with a call to the reference MCP server."""

import yaml

from tests.interop.programs import build_environment, install_python_program, run_server
from tests.support.model_server import KEY, ModelServer
from tests.support.scripts import call_tool
from tests.support.servers import find_free_port
from tests.support.stack import Stack

GATEWAY_KEY = "sk-local-interop-gateway-key-0123456789"
MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.1-terra"}
REPLY = "Our support team works in the Seoul time zone."
CONFIG = """
[routing]
pin = "{tier}"
[providers.gateway]
api = "{api}"
base_url = "{base_url}"
[tiers.{tier}]
provider = "gateway"
[tools.mcp.time]
command = ["{time_server}"]
tools.get_current_time.read_only = true
[tools.timeout_s]
get_current_time = 60
"""


def write_proxy_config(path, model_server):
    urls = model_server.env(*MODELS)
    model_list = [
        {
            "model_name": model,
            "litellm_params": {
                "model": f"{api}/{model}",
                "api_base": urls[f"{api.upper()}_BASE_URL"],
                "api_key": KEY,
            },
        }
        for api, model in MODELS.items()
    ]
    path.write_text(
        yaml.safe_dump({"model_list": model_list, "general_settings": {"master_key": GATEWAY_KEY}})
    )


def run_ticket(directory, model_server, **settings):
    """Return the request bodies that reached `model_server`."""
    directory.mkdir()
    model_server.add_script("time zone", call_tool("get_current_time", timezone="Asia/Seoul"), REPLY)
    with Stack(directory, env={"GATEWAY_API_KEY": GATEWAY_KEY}, config=CONFIG.format(**settings)) as stack:
        stack.run_command("shop", "import", "--sample")
        report = stack.run_command("doctor").stdout
        assert f"ok    gateway, tier {settings['tier']}" in report and "ok    MCP server time" in report, (
            report
        )
        ticket = stack.start_roles("custom").run_ticket("Which time zone does your team work in?")
    assert [each["outcome"] for each in ticket["model_calls"]] == ["finished"] * 2, (
        ticket,
        model_server.rejections,
    )
    assert ticket["replies"][0]["text"].startswith(REPLY), ticket
    requests = model_server.requests_with("time zone")
    assert requests[-1].get_result("get_current_time")["timezone"] == "Asia/Seoul"
    return [each.body for each in requests]


def check_litellm(cache_directory, work_directory):
    litellm = install_python_program(cache_directory / "litellm", "litellm", "litellm[proxy]")
    time_server = install_python_program(cache_directory / "mcp", "mcp-server-time", "mcp-server-time")
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    command = [litellm, "--config", "proxy.yml", "--host", "127.0.0.1", "--port", port]
    # Without these variables, LiteLLM downloads its tables at start-up.
    env = build_environment(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
    with ModelServer() as model_server:
        write_proxy_config(work_directory / "proxy.yml", model_server)
        with run_server(command, work_directory, f"{url}/health/liveliness", env):
            bodies = run_ticket(
                work_directory / "messages",
                model_server,
                tier="sonnet",
                api="anthropic",
                base_url=url,
                time_server=time_server,
            )
            assert all(
                "cache_control" in body["system"][-1] and body["output_config"]["effort"] for body in bodies
            )
            yield "LiteLLM, Messages API: the ticket is answered, with caching and effort"
            yield "mcp-server-time over stdio: its result reaches the model"
            run_ticket(
                work_directory / "chat",
                model_server,
                tier="terra",
                api="openai",
                base_url=f"{url}/v1",
                time_server=time_server,
            )
            yield "LiteLLM, Chat Completions: the ticket is answered"
