import py_trees


class RouteCompletionTest:
    PERCENTAGE_THRESHOLD = 99

    def __init__(self, hero, places):
        self._hero, self._start, self._end, self.actual_value = hero, places[0][0], places[-1][0], 0

    def update(self):
        self.actual_value = max(0, round(100 * (self._hero.get_location().x - self._start) / (self._end - self._start)))
        if self.actual_value <= self.PERCENTAGE_THRESHOLD:
            return None
        self.actual_value = 100
        return ""


class ActorBlockedTest:
    def __init__(self, hero, min_speed, max_time):
        self._hero, self._min_speed, self._max_time, self._seconds = hero, min_speed, max_time, 0
        self._active = True

    def update(self):
        active = py_trees.blackboard.Blackboard().get("AC_SwitchActorBlockedTest")
        if active is not None:
            self._active, self._seconds = active, 0
            py_trees.blackboard.Blackboard().set("AC_SwitchActorBlockedTest", None, overwrite=True)
        if not self._active:
            return None
        self._seconds = self._seconds + 0.05 if self._hero.get_velocity().length() < self._min_speed else 0
        return "Agent got blocked" if self._seconds > self._max_time else None
