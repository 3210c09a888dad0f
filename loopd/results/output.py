from pydantic import BaseModel, ConfigDict


class Output(BaseModel):
    """All that a command prints with `--json`. Its fields are public, and so are those of the classes that it holds."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True, defer_build=True)
