"""How the evaluator's seed is computed from the task's seed."""

from typing import Literal, assert_never

from loopd.errors import InputError
from loopd.formats.routes import Route

Seeding = Literal["plain", "fail2drive"]

MAX_SEED = 2**31 - 1


def evaluator_seed(seeding: Seeding, route: Route, seed: int) -> int:
    match seeding:
        case "plain":
            return seed
        case "fail2drive":
            # Routes N and 1000 + N are a pair, and must meet the same traffic.
            number, fix = route.id_in_file, 'or write runner.seeding = "plain"'
            if not (number.isascii() and number.isdigit()):
                raise InputError(
                    f"{route.file}: Fail2Drive seeds a route by its id, and {number!r:.80} is not a number. "
                    f"Number the routes, {fix}."
                )
            if (result := int(number[-3:]) + 10_000 * seed) > MAX_SEED:
                raise InputError(f"routes.seeds: Fail2Drive multiplies {seed} by 10,000. Use a smaller seed, {fix}.")
            return result
        case _:
            assert_never(seeding)
