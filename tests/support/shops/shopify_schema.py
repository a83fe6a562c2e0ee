"""Shopify's published schema, and what an operation costs under it."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest
from graphql import (
    FieldNode,
    FragmentSpreadNode,
    build_client_schema,
    get_argument_values,
    get_named_type,
    is_leaf_type,
)

from connectors.shops.shopify.api import VERSION
from tests.support.scripts import require_valid

FILE = Path(
    os.environ.get("XDG_CACHE_HOME", "~/.cache"), "deskhand-ci", f"admin_{VERSION}.json.gz"
).expanduser()


@cache
def load_schema():
    if not FILE.exists() and not os.environ.get("CI"):
        pytest.skip("Run .ci/shopify-schema to fetch Shopify's schema.")
    # Its own deprecations would not pass validation.
    return build_client_schema(json.loads(gzip.decompress(FILE.read_bytes()))["data"], assume_valid=True)


def requested_cost(parent, selections, fragments, variables):
    """A point for each object, and a connection's nodes once for each that is asked for."""
    total = 0
    for node in selections.selections:
        if not isinstance(node, FieldNode):
            part = fragments[node.name.value] if isinstance(node, FragmentSpreadNode) else node
            kind = load_schema().type_map[part.type_condition.name.value]
            total += requested_cost(kind, part.selection_set, fragments, variables)
            continue
        field = parent.fields[node.name.value]
        if is_leaf_type(kind := get_named_type(field.type)) or kind.name == "PageInfo":
            continue
        arguments = get_argument_values(field, node, variables)
        inner = requested_cost(kind, node.selection_set, fragments, variables)
        if kind.name.endswith("Connection"):
            require_valid(0 < (arguments.get("first") or 0) <= 250, "first must be given, and at most 250")
            total += 2 + arguments["first"] * inner
        else:
            total += (1 + inner) * len(arguments.get("ids", [None]))
    return total
