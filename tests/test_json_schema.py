import json
import shutil
import subprocess
import sys

import jsonschema

from tests.support import ROOT, loopd
from tests.support.scripted import Script

SCHEMA = ROOT / "docs" / "schema.json"


def test_the_schema_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts" / "json_schema.py"], text=True)
    assert json.loads(made) == json.loads(SCHEMA.read_text()), "run: python scripts/json_schema.py > docs/schema.json"


def test_a_report_fits_the_schema(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored", tmp_path / "logs")
    report = json.loads(loopd("report", "v1", "--json", cwd=tmp_path).stdout)
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))


def test_a_live_status_fits_the_schema_and_names_the_parts_of_a_task(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.wait("lay_out", "simulator", source="child", attempt=script.begin("1"))
    with script.held():
        status = json.loads(loopd("status", str(script.log), "--json", cwd=tmp_path).stdout)
    jsonschema.validate(status, json.loads(SCHEMA.read_text()))
    (slot,) = status["slots"]
    assert (slot["task"], slot["phase"]) == ({"agent": "follower", "route": "1", "seed": 0}, "building route")
