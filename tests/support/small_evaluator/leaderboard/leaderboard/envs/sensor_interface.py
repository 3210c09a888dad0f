from queue import Queue


class SensorInterface:
    def __init__(self):
        self._readings, self._tags = Queue(), set()

    def register_sensor(self, tag, kind, sensor):
        self._tags.add(tag)

    def update_sensor(self, tag, reading, frame):
        self._readings.put((tag, frame, reading))

    def get_data(self, frame):
        found = {}
        while found.keys() < self._tags:
            tag, taken, reading = self._readings.get()
            if taken == frame:
                found[tag] = frame, reading
        return found
