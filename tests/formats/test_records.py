"""A record that holds more than loopd knows."""

import json
import math

import pytest

from loopd.contract.secrets import Mask
from loopd.errors import InputError
from loopd.formats.results import Record, read_records, read_results
from loopd.formats.success import SuccessRule
from loopd.journal.masking import masked

PLAIN = {
    "route_id": "RouteScenario_1_rep0",
    "status": "Completed",
    "infractions": {"red_light": []},
    "scores": {"score_route": 100, "score_penalty": 1, "score_composed": 100},
    "meta": {"route_length": 6, "duration_game": 1, "duration_system": 1},
}


@pytest.mark.parametrize(
    ("more", "red_lights"),
    [
        ({"infractions": {"red_light": ["Agent ran a red light", {"id": 4}]}}, 1),
        ({"infractions": {"red_light": [{"id": 4}, [5, 6]]}}, 2),
        ({"infractions": {"red_light": [], "mean_speed": 3.5, "by_lane": {"1": 2}, "later": None}}, 0),
        ({"index": "first", "weather_id": {"rain": 1}, "scenario_name": ["A", "B"], "num_infractions": 0.5}, 0),
        ({"meta": {"route_length": None, "duration_game": 1}, "misfits": ["a"]}, 0),
        ({"misfits": {"status": "Failed"}}, 0),
        ({"scores": PLAIN["scores"] | {"comfort": [1]}, "meta": PLAIN["meta"] | {"folder": None}, "own": {}}, 0),
    ],
)
def test_it_is_read_and_is_written_back_as_it_was(more, red_lights):
    record = Record.model_validate_json(Record.model_validate(PLAIN | more).model_dump_json())
    assert record.model_dump(mode="json") == PLAIN | more
    assert len(record.infractions["red_light"]) == red_lights
    assert SuccessRule.BENCH2DRIVE.met_by(record) == (not red_lights)


def test_a_number_that_json_lacks_passes_through_the_log_and_is_written_back(tmp_path):
    written = PLAIN | {"scores": PLAIN["scores"] | {"jerk": -math.inf}, "comfort": [math.nan]}
    (file := tmp_path / "results.json").write_text(json.dumps({"_checkpoint": {"records": [written]}}))
    logged = json.loads(read_records(file)[0].model_dump_json(), parse_constant=pytest.fail)
    back = Record.model_validate(logged).as_written()
    assert back["scores"] == written["scores"] and math.isnan(back["comfort"][0])


def test_a_secret_in_an_unknown_shape_is_masked():
    record = Record.model_validate(PLAIN | {"infractions": {"red_light": ["ran", {"key": "hunter2hunter2"}]}})
    assert "hunter2" not in masked(record, Mask(["hunter2hunter2"])).model_dump_json()


def test_a_file_may_state_more_values_but_a_record_needs_its_scores(tmp_path):
    file = tmp_path / "results.json"
    file.write_text(json.dumps({"_checkpoint": {"records": [PLAIN]}, "values": ["100", "100", "1", "N/A"]}))
    assert read_results(file).values == [100, 100, 1]
    file.write_text(json.dumps({"_checkpoint": {"records": [PLAIN | {"index": "x", "scores": {}}]}}))
    with pytest.raises(InputError, match=r"records\.0\.scores\.score_route"):
        read_results(file)
