"""The videos that this gateway is making or has made. Their files are temporary, and so end with its process."""

import asyncio
import tempfile
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from typing import Any

from tritone_client import limits
from tritone_client.errors import TritoneError
from tritone_client.gateway.backend import Backend
from tritone_client.gateway.errors import error_body
from tritone_client.video import Video


class KeptVideo:
    def __init__(self, first: Video, model: str, prompt: str, path: Path) -> None:
        self.latest, self.model, self.prompt, self.path = first, model, prompt, path
        self.created_at, self.size = int(time.time()), 0
        self.completed_at: int | None = None
        self.ended = asyncio.Event()
        self.error: TritoneError | None = None

    @property
    def status(self) -> str:
        if self.completed_at:
            return "failed" if self.error else "completed"
        return "in_progress" if "step" in self.latest.info else "queued"

    def entry(self) -> dict[str, Any]:
        """OpenAI's video object, and what the ensemble has said."""
        info = self.latest.info
        return info | {
            "object": "video",
            "model": self.model,
            "prompt": self.prompt,
            "status": self.status,
            "progress": 100 if self.status == "completed" else min(int(100 * self.latest.progress), 99),
            "size": f"{info['width']}x{info['height']}",
            "seconds": f"{info['num_frames'] / info['fps']:.4g}",
            "created_at": self.created_at,
            "completed_at": self.completed_at,
            "expires_at": self.completed_at and self.completed_at + limits.KEEP_VIDEO_SECONDS,
            "error": self.error and error_body(self.error),
        }

    async def record(self, pieces: AsyncGenerator[Video, None]) -> None:
        try:
            async with aclosing(pieces):
                with self.path.open("wb") as file:
                    async for self.latest in pieces:
                        self.size += file.write(self.latest.data)
            self.latest.check_complete()
        except TritoneError as error:
            self.error = error
        except OSError as error:
            self.error = TritoneError("INTERNAL", f"the server's storage failed: {error.strerror}")
        self.latest, self.completed_at = Video(b"", self.latest.info), int(time.time())
        self.ended.set()


class VideoLibrary:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.videos: dict[str, KeptVideo] = {}  # the oldest first
        self.tasks: dict[str, asyncio.Task[None]] = {}

    @cached_property
    def folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="tritone-videos-")

    def check_room(self) -> None:
        """Nothing is evicted: each video was promised until its expires_at."""
        size = sum(video.size for video in self.videos.values())
        if len(self.videos) >= limits.MAX_KEPT_VIDEOS or size >= limits.MAX_KEPT_VIDEO_BYTES:
            raise TritoneError("UNAVAILABLE", f"the gateway is full with {len(self.videos)} videos; delete some")

    def add(self, first: Video, rest: AsyncGenerator[Video, None], model: str, prompt: str) -> KeptVideo:
        video_id = first.info["id"]
        self.videos[video_id] = video = KeptVideo(first, model, prompt, Path(self.folder.name, f"{video_id}.mp4"))
        self.tasks[video_id] = asyncio.create_task(self.keep(video_id, rest))
        return video

    async def keep(self, video_id: str, pieces: AsyncGenerator[Video, None]) -> None:
        video = self.videos[video_id]
        try:
            with self.backend.working():
                await video.record(pieces)
            await asyncio.sleep(limits.KEEP_VIDEO_SECONDS)
        finally:
            del self.videos[video_id], self.tasks[video_id]
            video.path.unlink(missing_ok=True)

    def __getitem__(self, video_id: str) -> KeptVideo:
        if video_id not in self.videos:
            raise TritoneError("NOT_FOUND", "video_id: is unknown here; it may have expired or been deleted")
        return self.videos[video_id]

    async def delete(self, video_id: str) -> None:
        """Aborts it, if it is still being made."""
        task = self.tasks[self[video_id].latest.info["id"]]
        task.cancel()
        await asyncio.wait([task])
