import os


class Linear:
    def __init__(self, gain):
        self.gain = gain

    def __call__(self, speed):
        return self.gain * speed


def serve(pipe):
    net = Linear(float(os.environ.get("GAIN", "2")))
    for speed in iter(pipe.recv, None):
        pipe.send(net(speed))
