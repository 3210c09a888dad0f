import json

from tests.support import loopd
from tests.support.results import record, write_checkpoint, write_routes


def test_exit_status_says_clean_found_or_bad_input(tmp_path):
    results = write_checkpoint(tmp_path / "a.json", [record(1), record(2, 50)])
    clean = loopd("audit", results)
    assert (clean.returncode, clean.stdout.splitlines()[-1]) == (
        0,
        "No finding, but the denominator is unknown: give --routes",
    )

    routes = write_routes(tmp_path / "routes.xml", dict.fromkeys("123", "Accident"))
    partial = loopd("audit", results, "--routes", routes, "--json")
    audit = json.loads(partial.stdout)
    assert (partial.returncode, audit["records"], audit["planned"], audit["driving_score"]) == (1, 2, 3, 50)
    assert audit["findings"] == [
        {"kind": "missing", "route": "3", "detail": "Planned, but has no result. It counts 0."}
    ]

    bad = loopd("audit", routes)
    assert (bad.returncode, bad.stdout) == (2, "")
    assert bad.stderr.startswith(f"loopd: {routes}: the results file is incomplete or not JSON")
