"""Gets a structured answer from CLIs that take no schema, or only a strict one."""

import json
import re
from typing import Any

from prizm.agents.events import parse_event

# Bounds the work on a text full of braces. An answer is far shorter, and comes last.
SEARCHED_CHARACTERS = 1_000_000
_OPENING = re.compile(r'\{\s*["}]')
_MORE_JSON = re.compile(r"\s*[,\]}]")


def with_schema(prompt: str, schema: dict[str, Any]) -> str:
    compact = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    return f"{prompt}\n\nEnd with your answer as one JSON object that fits this schema:\n{compact}"


def json_in(text: str) -> dict[str, Any] | None:
    """The last JSON object in a model's final text, with or without prose and fences around it."""
    text = text[-SEARCHED_CHARACTERS:]
    # Models put real line breaks inside strings.
    decoder = json.JSONDecoder(strict=False)
    found, position, is_broken = None, 0, False
    while start := _OPENING.search(text, position):
        try:
            candidate, position = decoder.raw_decode(text, start.start())
            # Neither a part of a broken answer nor an example before it may pass for the answer.
            stands_alone = text[start.start() - 1] == "\n" and not _MORE_JSON.match(text, position)
            if stands_alone or not is_broken:
                found = candidate or found or {}
        except json.JSONDecodeError as error:
            if ":" in text[start.start() : error.pos]:
                found, is_broken = None, True
            position = max(error.pos, start.end())
        except RecursionError, ValueError:
            return None
    # Read again, because this reader lets through what cannot be written down.
    return None if found is None else parse_event(json.dumps(found).encode())


def strict_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The form that OpenAI demands: every property is required, so an optional one may be null."""
    strict = {key: value for key, value in schema.items() if key != "default"}
    if "enum" in schema and all(isinstance(choice, str) for choice in schema["enum"]):
        strict["type"] = "string"
    if "items" in schema:
        strict["items"] = strict_schema(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [strict_schema(choice) for choice in schema["anyOf"]]
    if schema.get("type") == "object":
        required = schema.get("required", [])
        properties = {
            name: strict_schema(value) if name in required else _nullable(strict_schema(value))
            for name, value in schema.get("properties", {}).items()
        }
        strict.update(properties=properties, required=[*properties], additionalProperties=False)
    return strict


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    null = {"type": "null"}
    if "anyOf" not in schema:
        return {"anyOf": [schema, null]}
    return schema if null in schema["anyOf"] else {**schema, "anyOf": [*schema["anyOf"], null]}
