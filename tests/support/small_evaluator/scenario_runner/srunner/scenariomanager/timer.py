class GameTime:
    _last_frame = _current_game_time = 0

    @classmethod
    def get_frame(cls):
        return cls._last_frame

    @classmethod
    def get_time(cls):
        return cls._current_game_time
