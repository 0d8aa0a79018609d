"""A settings class as a command's flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_origin

import typer
from pydantic import ValidationError
from pydantic_settings import BaseSettings

from tritone_client.errors import in_words

Command = Callable[..., None]


def with_settings(schema: type[BaseSettings]) -> Callable[[Command], Command]:
    """Replace the command's `settings` parameter with one flag for each field."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in schema.model_fields}
            try:
                settings = schema(**{name: value for name, value in flags.items() if value is not None})
            except ValidationError as error:
                first = error.errors()[0]
                raise typer.BadParameter(in_words(first), param_hint=f"--{first['loc'][0]}".replace("_", "-")) from None
            command(settings=settings, **arguments)

        parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        for name, field in schema.model_fields.items():
            default = ",".join(field.default) if isinstance(field.default, list) else field.default
            flag = typer.Option(help=field.description, show_default=str(default) if default else False)
            repeats = get_origin(field.annotation) in (list, dict)
            kind = list[str] if repeats else bool if field.annotation is bool else str
            annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
