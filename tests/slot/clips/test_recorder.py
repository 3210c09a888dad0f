"""From the agent's inputs to the video file, with the real encoder and no simulator."""

import os
import sys
from types import SimpleNamespace

import av
import numpy as np
import pytest

from loopd.config.settings import Config
from loopd.journal.attempt_files import clips_in
from loopd.process.event_sink import EventSink
from loopd.slot.clips import recorder
from loopd.slot.clips.recorder import ClipRecorder, Encoders
from loopd.worker.model.camera import CameraCopies
from tests.support.clips import grey_of, pictures_by_tick

FIRST_FRAME = 3_000_000  # as on a simulator that has run for days


class Slot:
    def __init__(self, folder, **tables):
        self.encoders, self.events, self.folder = Encoders(Config(**tables)), [], folder / "attempts" / "1"
        self.folder.mkdir(parents=True)

    async def drive(self, ticks, marks=(), size=(90, 160), camera=True, step=0.05):
        sink = EventSink(self.events.append, slot=0, attempt=1)
        clips = ClipRecorder(self.encoders, self.folder, sink)
        copies = CameraCopies(str(self.folder), clips.descriptor)
        for tick in range(1, ticks + 1):
            if camera:
                copies.offer(FIRST_FRAME + tick, np.full((*size, 4), grey_of(tick), np.uint8))
            clips.see(SimpleNamespace(tick=tick, frame=FIRST_FRAME + tick, game=tick * step), None)
            if tick in marks:
                clips.mark(tick)
        self.held_bytes = clips.descriptor and 512 * os.fstat(clips.descriptor).st_blocks
        clips.close()
        sink.attempt = 2
        await self.encoders.finish()
        return [(event.attempt, event.text) for event in self.events]


@pytest.fixture
def failing_encoder(monkeypatch):
    monkeypatch.setattr(recorder, "ENCODER", [sys.executable, "-Sc", "raise SystemExit('out of order')"])


async def test_each_frame_of_a_clip_is_that_of_its_tick_in_a_form_that_browsers_play(tmp_path):
    slot, descriptors = Slot(tmp_path), len(os.listdir("/proc/self/fd"))
    assert await slot.drive(30, {3}, size=(901, 1600)) == []
    pictures = pictures_by_tick(slot.folder)
    assert list(pictures) == list(range(1, 31))
    assert all(abs(picture.mean() - grey_of(tick)) < 4 for tick, picture in pictures.items())
    with av.open(str(slot.folder / "clip-000001-000030.mp4")) as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 534, 300)
    assert len(os.listdir("/proc/self/fd")) == descriptors


@pytest.mark.parametrize(
    ("mode", "marks", "camera"), [("infractions", (), True), ("none", {5}, True), ("all", {5}, False)]
)
async def test_no_encoder_starts_with_nothing_to_encode(tmp_path, failing_encoder, mode, marks, camera):
    assert await Slot(tmp_path, recording={"clips": mode}).drive(20, marks, camera=camera) == []


async def test_a_clip_holds_the_same_seconds_and_plays_in_real_time_at_another_step(tmp_path):
    slot = Slot(tmp_path)
    await slot.drive(100, {60}, step=0.1)
    assert clips_in(slot.folder) == [(10, 80)]
    with av.open(str(slot.folder / "clip-000010-000080.mp4")) as video:
        assert video.streams.video[0].average_rate == 10


async def test_old_frames_take_no_memory(tmp_path):
    slot = Slot(tmp_path)
    await slot.drive(600)
    assert 100 < slot.held_bytes / (90 * 160 * 4) < 120


async def test_an_encoder_that_fails_costs_a_warning_on_its_own_attempt(tmp_path, failing_encoder):
    ((attempt, text),) = await Slot(tmp_path).drive(20, {5})
    assert attempt == 1
    assert "out of order" in text


async def test_at_the_runs_cap_clips_stop_with_one_warning(tmp_path):
    slot = Slot(tmp_path, recording={"clip_megabytes": 1})
    (tmp_path / "attempts" / "0").mkdir()
    (tmp_path / "attempts" / "0" / "clip-000001-000002.mp4").write_bytes(bytes(10**6))
    ((_, text),) = await slot.drive(400, {5, 390})
    assert "recording.clip_megabytes = 1" in text
    assert clips_in(slot.folder) == []


async def test_clips_leave_the_end_of_the_disk_to_the_run(tmp_path):
    ((_, text),) = await Slot(tmp_path, recovery={"free_megabytes": 10**9}).drive(20, {5})
    assert "the disk has less than" in text


async def test_clips_come_back_when_the_room_does(tmp_path):
    slot = Slot(tmp_path, recording={"clip_megabytes": 1})
    (other := slot.folder / "clip-000900-000901.mp4").write_bytes(bytes(10**6))
    assert len(await slot.drive(20, {5})) == 1
    other.unlink()
    assert (len(await slot.drive(20, {5})), clips_in(slot.folder)) == (1, [(1, 20)])
