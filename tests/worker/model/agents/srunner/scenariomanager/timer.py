"""As much of ScenarioRunner's clock as base classes use."""


class GameTime:
    _current_game_time = 0.0
    _last_frame = 0

    @staticmethod
    def get_time():
        return GameTime._current_game_time

    @staticmethod
    def get_frame():
        return GameTime._last_frame
