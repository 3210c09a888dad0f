# Runs a command. The first time, it is still starting when the route is over.
if mkdir "$LOOPD_DRILL/was-late" 2>/dev/null; then sleep 600; fi
exec "$@"
