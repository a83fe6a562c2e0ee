from tests.services.llm.conftest import create_harness, model  # noqa: F401
