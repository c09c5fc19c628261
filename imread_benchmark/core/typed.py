"""Validate a hand-written file with a model, and report each mistake with its line and a fix."""

import re
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from imread_benchmark.core.errors import suggest
from imread_benchmark.core.yamlfile import YamlFile

if TYPE_CHECKING:
    from pydantic import GetJsonSchemaHandler, ModelWrapValidatorHandler
    from pydantic_core import CoreSchema, ErrorDetails

T = TypeVar("T")
S = TypeVar("S", bound="Section")


class _OrOne:
    """Tells an editor that a list may be given as its one item."""

    def __get_pydantic_json_schema__(
        self, core: "CoreSchema", handler: "GetJsonSchemaHandler"
    ) -> dict[str, object]:
        listed = handler(core)
        return {"anyOf": [listed, listed["items"]]}


OneOrMany = Annotated[
    list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v]), _OrOne()
]
Word = Annotated[T, BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)]


def mistake(message: str, fix: str = "") -> PydanticCustomError:
    """What a validator raises."""
    return PydanticCustomError("mistake", "{message}", {"message": message, "fix": fix})


class Section(BaseModel):
    """A mapping in a hand-written file. It may be left empty, and it refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra={"type": ["object", "null"]},
    )

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls: type[S], value: object, handler: "ModelWrapValidatorHandler[S]") -> S:
        try:
            return handler({} if value is None else value)
        except ValidationError as error:
            # Only here are the valid keys at hand.
            details = []
            for found in error.errors():
                context = found.get("ctx", {})
                if found["type"] == "extra_forbidden" and len(found["loc"]) == 1:
                    context = {"fix": suggest(str(found["loc"][0]), cls.model_fields)}
                kind = PydanticCustomError(
                    found["type"], "{text}", context | {"text": found["msg"]}
                )
                details.append(InitErrorDetails(type=kind, loc=found["loc"], input=found["input"]))
            raise ValidationError.from_exception_data(cls.__name__, details) from None


def validate_section(
    model: type[S], value: object, file: YamlFile, *location: str | int
) -> S | None:
    """Return the section, or note its mistakes in `file` and return None."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        for found in error.errors():
            where = (*location, *found["loc"])
            file.note(file.line_of(*where), *_explain(found, where))
        return None


def _explain(found: "ErrorDetails", where: tuple[str | int, ...]) -> tuple[str, str]:
    keys = [key for key in where if isinstance(key, str)]
    name = ".".join(keys) or "the file"
    inside = f" in {'.'.join(keys[:-1])}" if keys[1:] else ""
    context, value = found.get("ctx", {}), found["input"]
    if found["type"] == "extra_forbidden":
        return f"unknown key '{keys[-1]}'{inside}", context["fix"]
    if found["type"] == "missing":
        return f"missing key '{keys[-1]}'{inside}", "add it"
    if found["type"] == "mistake":
        return f"{name}: {found['msg']}", context["fix"]
    if found["type"] in ("model_type", "dict_type"):
        return f"{name} must hold 'key: value' lines", "check the indentation and the colons"
    if value is None:
        return f"{name} has no value", "give it one, or remove the line"
    if found["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"{name}: unknown value '{value}'", suggest(str(value), choices)
    shown = f"'{value[:80]}'" if isinstance(value, str) else "this value"
    expected = found["msg"].partition(", unable")[0].replace("Input should", "it should")
    return f"{name}: {shown} is not valid", expected
