from copy import deepcopy

import pytest

from agent.errors import ToolError
from agent.tools.definition import Tool
from agent.tools.return_terms import ReturnArguments

TOOL = Tool(name="return", description="", arguments=ReturnArguments)
BASE = {"order_id": "7", "reason": "wrong_item"}
VALID = BASE | {"items": [{"product_id": "P1", "quantity": 1}]}


@pytest.mark.parametrize(
    "arguments",
    [
        {"orderId": 7, "Reason": "Wrong Item", "items": [{"productID": "P1"}]},
        {"arguments": VALID},
        VALID | {"order_id": ["7"], "unknown": None},
        BASE | {"items": '[{"product_id": "P1", "quantity": "1"}]'},
        BASE | {"items": {"product_id": "P1", "quantity": None}},
    ],
)
def test_unambiguous_near_miss_is_coerced(arguments):
    original = deepcopy(arguments)
    assert TOOL.parse_arguments(arguments) == ReturnArguments.model_validate(VALID)
    assert arguments == original


@pytest.mark.parametrize(
    "change",
    [
        {"orderId": "8"},
        {"order_id": ["7", "8"]},
        {"order_id": None},
        {"reason": "wrong"},
        {"items": ""},
        {"items": "null"},
        {"items": ["P1"]},
        {"items": "[" * 100_000},
        {"item": "P1"},
    ],
    ids=lambda change: str(change)[:30],
)
def test_ambiguous_arguments_are_rejected(change):
    with pytest.raises(ToolError) as refusal:
        TOOL.parse_arguments(BASE | change)
    assert refusal.value.result.content["error"] == "bad_arguments"
