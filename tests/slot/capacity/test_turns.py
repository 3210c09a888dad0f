import asyncio

from loopd.process.event_sink import EventSink
from loopd.slot.capacity.turns import Turns


def test_a_measured_drive_has_its_gpu_to_itself_and_is_not_overtaken():
    async def scene():
        turns, at_work, seen = Turns(), {}, []

        async def work(name, gpu, alone):
            async with turns.take([gpu], EventSink(lambda _: None), alone=alone):
                at_work[name] = asyncio.Event()
                await at_work[name].wait()
                del at_work[name]

        asked = [("a", 0, False), ("b", 0, False), ("timed", 0, True), ("c", 0, False), ("elsewhere", 1, False)]
        async with asyncio.TaskGroup() as tasks:
            for each in asked:
                tasks.create_task(work(*each))
            for name in ("a", "b", "timed", "c", "elsewhere"):
                for _ in range(10):
                    await asyncio.sleep(0)
                seen.append(set(at_work) - {"elsewhere"})
                assert "elsewhere" in at_work
                at_work[name].set()
        return seen

    assert asyncio.run(scene()) == [{"a", "b"}, {"b"}, {"timed"}, {"c"}, set()]
