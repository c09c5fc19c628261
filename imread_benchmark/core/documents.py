"""Stored JSON documents: frozen models, validated once where they are read."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.files import write_atomic
from imread_benchmark.core.ids import ID_PATTERN, canonical_json
from imread_benchmark.core.secrets import masked_command

SCHEMA_VERSION = "2.0"

_HEADER = {"schema_version", "kind"}

Id = Annotated[str, Field(pattern=ID_PATTERN)]
Command = Annotated[list[str], AfterValidator(masked_command)]
"""Its secrets are masked before it is stored, and when an earlier release has stored them."""


def omitted_if(default: object) -> Any:
    """For a later field, whose default is what older documents meant: they keep their bytes."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Record(BaseModel):
    """Part of a piece of evidence. Unknown fields are tolerated: a later release may add some."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


class Document(Record):
    """A whole file. Each subclass fixes `kind` with a `Literal`."""

    schema_version: str = SCHEMA_VERSION
    kind: str

    def to_bytes(self) -> bytes:
        return canonical_json(self.model_dump(mode="json")) + b"\n"

    def write(self, path: Path) -> None:
        write_atomic(path, self.to_bytes())


class DocumentError(InputError):
    """A file is not the document that it should be."""


class NewerSchemaError(DocumentError):
    """A file may be sound, but only a later release can tell."""


D = TypeVar("D", bound=Document)


def read_stored(path: Path, fix: str = "") -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}", fix) from error


def read_document(model: type[D], path: Path, fix: str = "") -> D:
    return parse_document(model, read_stored(path, fix), path, fix)


def parse_document(model: type[D], data: bytes, path: Path | str, fix: str = "") -> D:
    """Nearly every file is sound and of this very schema, and needs only one pass."""
    try:
        document = model.model_validate_json(data)
    except ValidationError:
        return _parse_by_steps(model, data, path, fix)
    if document.schema_version == SCHEMA_VERSION and document.model_fields_set >= _HEADER:
        return document
    return _parse_by_steps(model, data, path, fix)


def _parse_by_steps(model: type[D], data: bytes, path: Path | str, fix: str) -> D:
    """The header first, so that another tool's file, or a newer one, is called that."""
    kind = model.model_fields["kind"].default
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise DocumentError(f"{path}: not valid JSON ({error})", fix) from error
    header = value if isinstance(value, dict) else {}
    version = str(header.get("schema_version"))
    major = version.partition(".")[0]
    if major.isdecimal() and len(major) < 4 and int(major) > int(SCHEMA_VERSION[0]):
        raise NewerSchemaError(
            f"{path}: has the newer schema {version}; this release reads {SCHEMA_VERSION}",
            "upgrade imread-benchmark",
        )
    if major != SCHEMA_VERSION[0] or header.get("kind") != kind:
        raise DocumentError(
            f"{path}: not an imread-benchmark {kind} (another tool's file, or another kind)", fix
        )
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise DocumentError(f"{path}: {where + ': ' if where else ''}{cause}", fix) from error
