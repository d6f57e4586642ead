"""The command line's options, from the query string of a request."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, create_model

from decoders.common.schema import parse
from decoders.errors import REQUEST, hint, quoted


@cache
def query_schema(*groups: type) -> type[BaseModel]:
    """The options of these groups of `app.files.options`, as one model."""
    options: dict[str, Any] = {}
    for field in (field for group in groups for field in fields(group)):
        kind, text = get_args(field.type)
        options[field.name] = kind, Field(field.default, description=text)
    name = "".join(group.__name__ for group in groups)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **options)


def from_query(pairs: Iterable[tuple[str, str]], *groups: type) -> tuple[Any, ...]:
    """An instance of each group. A list repeats its name, and a flag needs no value."""
    schema, given = query_schema(*groups), dict[str, Any]()
    for key, value in pairs:
        name = key.replace("-", "_")
        if not (field := schema.model_fields.get(name)):
            detail = f"There is no option {quoted(key)}; {hint(name, schema.model_fields)}"
            raise REQUEST.at(key).refuse(detail)
        if any(get_origin(kind) is list for kind in get_args(field.annotation)):
            given.setdefault(name, []).append(value)
        elif name in given:
            raise REQUEST.at(key).refuse(f"Give {quoted(key)} only once.")
        else:
            given[name] = value or "true" if field.annotation is bool else value
    options = parse(schema, given)
    return tuple(
        group(**{field.name: getattr(options, field.name) for field in fields(group)})
        for group in groups
    )
