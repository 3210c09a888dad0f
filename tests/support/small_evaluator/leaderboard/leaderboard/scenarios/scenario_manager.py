from leaderboard.autoagents.agent_wrapper import AgentError, AgentWrapper
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider
from srunner.scenariomanager.timer import GameTime


class ScenarioManager:
    def load_scenario(self, route, agent):
        self.scenario_tree, self._hero, self._agent = route, route.ego_vehicles[0], AgentWrapper(agent)
        self._agent.setup_sensors(self._hero)

    def run_scenario(self):
        """Returns the reason for which the route failed."""
        tick_count = 0
        while self.scenario_tree.failure is None:
            GameTime._last_frame = CarlaDataProvider.get_world().tick()
            tick_count += 1
            GameTime._current_game_time = tick_count * 0.05
            if tick_count > 4000:
                return "TickRuntime"
            try:
                CarlaDataProvider.control = self._agent()
            except Exception as error:
                raise AgentError from error
            self._hero.apply_control(CarlaDataProvider.control)
            self.scenario_tree.tick_once()
        return self.scenario_tree.failure

    def stop_scenario(self):
        pass
