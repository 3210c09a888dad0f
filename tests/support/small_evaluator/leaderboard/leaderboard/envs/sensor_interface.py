from queue import Queue


class SensorInterface:
    def __init__(self):
        self._readings = Queue()

    def register_sensor(self, tag, kind, sensor):
        pass

    def update_sensor(self, tag, reading, frame):
        self._readings.put((tag, frame, reading))

    def get_data(self, frame):
        while True:
            tag, taken, reading = self._readings.get()
            if taken == frame:
                return {tag: (frame, reading)}
