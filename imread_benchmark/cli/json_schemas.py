"""JSON Schemas for editors, generated from the models that read each file."""

import json
from typing import Any

from pydantic import BaseModel

from imread_benchmark.evidence import bundle, documents
from imread_benchmark.paper.filters import FIELDS
from imread_benchmark.paper.spec import SpecFile
from imread_benchmark.plans.protocols.registry import PROTOCOLS
from imread_benchmark.plans.schema import DecoderSection, PlanFile

Schema = dict[str, Any]

_BUNDLE_FILES: dict[str, type[BaseModel]] = {
    bundle.RUN: documents.Provenance,
    bundle.SAMPLES: documents.Samples,
    bundle.EVENTS: documents.Events,
    bundle.RUNTIME: documents.Runtime,
    bundle.SUMMARY: documents.Summary,
    bundle.MARKER: documents.Marker,
}


def schemas() -> dict[str, bytes]:
    """By file name."""
    made = {"plan.json": _plan(), "publication.json": _spec()}
    for name, model in _BUNDLE_FILES.items():
        made[f"bundle-{name.lower()}"] = model.model_json_schema()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name.replace(".json", ".schema.json"): json.dumps(dialect | schema, indent=1).encode()
        + b"\n"
        for name, schema in made.items()
    }


def _plan() -> Schema:
    """The matrix is read by hand, since its keys are the installed decoders and the protocols."""
    schema = PlanFile.model_json_schema()
    definitions = schema["$defs"]
    protocols = {}
    for name, protocol in PROTOCOLS.items():
        protocols[name] = section = protocol.section.model_json_schema()
        definitions |= section.pop("$defs", {})
    known = {"enum": list(PROTOCOLS)}
    decoder = {"$ref": f"#/$defs/{DecoderSection.__name__}"}
    definitions["Matrix"]["properties"] = {
        "decoders": _named({"type": "string"}, {"additionalProperties": decoder}),
        "protocols": _named(known, {"properties": protocols, "additionalProperties": False}),
    }
    definitions.pop("ProtocolSection", None)
    return schema


def _named(name: Schema, mapping: Schema) -> Schema:
    listed = {"type": "array", "items": name, "minItems": 1}
    return {"anyOf": [{"type": "object", "minProperties": 1, **mapping}, listed, name]}


def _spec() -> Schema:
    schema = SpecFile.model_json_schema()
    scalar = {"type": ["string", "number", "boolean"]}
    schema["$defs"] = {"Values": {"anyOf": [scalar, {"type": "array", "items": scalar}]}}
    schema["properties"]["filters"] |= {
        "type": ["object", "null"],
        "properties": {name: {"$ref": "#/$defs/Values"} for name in FIELDS},
        "additionalProperties": {"type": "object"},  # the nested form, which the program checks
    }
    return schema
