# Usage: PORT MANAGER_PORT. loopd has leased its ports by now, so other_world.py takes the manager's behind its back.
touch "$LOOPD_DRILL/leased"
until [ -e "$LOOPD_DRILL/taken" ]; do sleep 0.05; done
exec "$LOOPD_PYTHON" -m loopd sim --port "$1" --fault "stale-tm=$2"
