"""A scripted model behind both APIs, which refuses what the real ones refuse."""

from dataclasses import replace

from tests.support import anthropic_api, chat_api
from tests.support.http_server import HttpServer, Response
from tests.support.prompt_caches import AutomaticCache, BreakpointCache
from tests.support.scripts import (
    ModelTurn,
    RequestRejectedError,
    is_verification,
    report_verdict,
    require_valid,
    script_sequence,
)

KEY = "local-test-key"
TOOL_TURN_TOKENS, REPLY_TOKENS = 150, 250


class ModelServer(HttpServer):
    """A script returns a `ModelTurn`, or a raw `Response` to misbehave with.

    Requests for a verdict go to `verifier`, which passes everything by default, and not to the scripts.

    With `caches`, usage is that of a benchmark: simulated prompt caches, and fixed lengths of output.
    For more routes, subclass it and override `route`; `complete_request` answers one request body.
    """

    def __init__(self, default=lambda model_input: ModelTurn("How can I help?"), caches=False):
        super().__init__()
        self.caches = self.new_caches() if caches else None
        self.default = default
        self.scripts = {}
        self.seen = []
        self.rejections = []
        self.verifier = lambda model_input: report_verdict()
        self.verifications = []

    @staticmethod
    def new_caches():
        return {anthropic_api: BreakpointCache(), chat_api: AutomaticCache()}

    def env(self, *providers):
        urls = {"anthropic": self.url, "deepseek": f"{self.url}/deepseek", "openai": f"{self.url}/openai/v1"}
        return {
            f"{provider}_{name}".upper(): value
            for provider in providers or ("anthropic", "deepseek")
            for name, value in (("api_key", KEY), ("base_url", urls[provider]))
        }

    def add_script(self, phrase, *turns):
        """Follow these turns in a conversation where a user's text holds the phrase."""
        self.scripts[phrase] = script_sequence(*turns)
        self.seen = [model_input for model_input in self.seen if phrase not in str(model_input.user_texts)]

    def requests_with(self, phrase):
        return [model_input for model_input in self.seen if phrase in str(model_input.user_texts)]

    def generate_turn(self, model_input):
        self.seen.append(model_input)
        said = str(model_input.user_texts)
        return next((script for phrase, script in self.scripts.items() if phrase in said), self.default)(
            model_input
        )

    def handle(self, request):
        api = chat_api if request.path.startswith(("/deepseek/", "/openai/")) else anthropic_api
        try:
            if api is anthropic_api:
                given = request.headers["x-api-key"] or request.headers.get("authorization", "")
                require_valid(given in (KEY, f"Bearer {KEY}"), "invalid x-api-key", 401)
                require_valid(request.headers["anthropic-version"], "anthropic-version: header is required")
            else:
                require_valid(
                    request.headers["authorization"] == f"Bearer {KEY}", "Authentication Fails", 401
                )
            return self.route_request(request, api)
        except RequestRejectedError as rejection:
            self.rejections.append(str(rejection))
            return Response(api.error(rejection.status, str(rejection)), rejection.status)

    def route_request(self, request, api):
        if request.method == "GET" and api is chat_api and request.path.endswith("/models"):
            return Response({"object": "list", "data": [{"id": name} for name in api.MODELS]})
        if request.method == "GET":
            name = request.path.removeprefix("/v1/models/")
            require_valid(name in api.MODELS, f"model: {name}", 404)
            return Response({"id": name, "type": "model", "lifecycle": "active"})
        paths = ("/v1/messages", "/deepseek/chat/completions", "/openai/v1/chat/completions")
        require_valid(request.path in paths, "Not Found", 404)
        require_valid(request.headers["content-type"] == "application/json", "content-type must be JSON")
        return self.complete_request(request.json(), api)

    def complete_request(self, body, api=anthropic_api):
        """Needs no socket. Raises `RequestRejectedError` for a body that the real API would refuse."""
        model_input = api.accept(body)
        if is_verification(model_input):
            self.verifications.append(model_input)
            turn = self.verifier(model_input)
        else:
            turn = self.generate_turn(model_input)
        if isinstance(turn, Response):
            return turn
        if not self.caches:
            return Response(api.answer(body, turn))
        turn = replace(turn, output_tokens=TOOL_TURN_TOKENS if turn.calls else REPLY_TOKENS)
        return Response(api.answer(body, turn, self.caches[api].usage(body)))
