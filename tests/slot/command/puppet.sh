# An executor that drives nothing. Usage: BEHAVIOUR ROUTE RESULTS [ARGUMENTS...]
behaviour=$1 route=$2 results=$3

record() {
    cat > "$results" <<END
{"_checkpoint": {"records": [{"route_id": "RouteScenario_$route", "status": "${1:-Completed}", "infractions": {},
 "scores": {"score_route": 100, "score_penalty": 1, "score_composed": ${2:-100}},
 "meta": {"route_length": 30, "duration_game": 5, "duration_system": 50}}]}}
END
}

case $behaviour in
    tells) printf '%s\n' "$PWD" "$SAVE" "$@" > "$results.told"; record ;;
    blocked) record "Failed - Agent got blocked" 12.5 ;;
    aborts_on_exit) record; kill -ABRT $$ ;;
    agent_crashed) record "Failed - Agent crashed" 7 ;;
    writes_nothing) echo "nothing to do" ;;
    tears_its_file) echo '{"_checkpoint": {"rec' > "$results" ;;
    drives_another_route) route=99; record ;;
    overscores) record Completed 250 ;;
    fails) echo "ImportError: no module named torch"; exit 1 ;;
    gives_up) echo "waiting for the model"; echo "no model within 120 s"; exit 1 ;;
    gives_up_and_scores) echo "no model within 120 s"; record ;;
    meets_it_after_all) echo "no model within 120 s"; echo "model connected"; record ;;
    confesses) seq 20000; printf '\377 10%%\r[executor] 无 agent 连接,回退 TM Autopilot'; record ;;
    hangs) sleep 600 ;;
    hangs_on_exit) record; sleep 600 ;;
esac
