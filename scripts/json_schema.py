"""Prints the schema of all `--json` output: `python scripts/json_schema.py > docs/schema.json`."""

# ruff: noqa: E402

import json

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from loopd.results.output import Output

# Set here, before any subclass is defined, because reading docstrings would slow the start of every command.
Output.model_config["use_attribute_docstrings"] = True

from loopd.results.audit import Audit
from loopd.results.compare import Comparison
from loopd.results.compare.study import Study
from loopd.results.estimate import Estimate
from loopd.results.live import RunNow
from loopd.results.live.runs import Runs
from loopd.results.report import Report
from loopd.results.timeline import Timeline

COMMANDS = {
    "status": RunNow,
    "report": Report,
    "compare": Comparison,
    "compare RUN RUN": Study,
    "audit": Audit,
    "timeline": Timeline,
    "estimate": Estimate,
    "runs": Runs,
}

if __name__ == "__main__":
    references, definitions = models_json_schema([(model, "serialization") for model in COMMANDS.values()])
    del definitions["$defs"]["Task"]  # Unused: `status` prints a task as an object, not as this tuple.
    outputs = [
        {"title": f"loopd {command} --json", **references[model, "serialization"]}
        for command, model in COMMANDS.items()
    ]
    print(json.dumps({"$schema": GenerateJsonSchema.schema_dialect, "anyOf": outputs, **definitions}, indent=2))
