"""/v1/videos"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse

from tritone_client.errors import TritoneError, invalid
from tritone_client.gateway.backend import Backend, BackendOf
from tritone_client.gateway.bodies import JsonRoute
from tritone_client.gateway.video_body import FORMS, VideoBody, read_body
from tritone_client.gateway.video_library import VideoLibrary
from tritone_client.video import Video
from tritone_client.video_description import VideoDescription

router = APIRouter(prefix="/v1/videos", tags=["video"], route_class=JsonRoute)
CONTENT = {kind: {"schema": VideoBody.model_json_schema()} for kind in ("application/json", *FORMS)}
TAKES_BODY = {"requestBody": {"required": True, "content": CONTENT}}
GIVES_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"video/mp4": {}}}}}


async def library_of(request: Request) -> VideoLibrary:
    return request.app.state.videos


Library = Annotated[VideoLibrary, Depends(library_of)]
Body = Annotated[VideoBody, Depends(read_body)]


async def start(body: VideoBody, request: Request, backend: Backend) -> tuple[str, AsyncGenerator[Video, None]]:
    client, model = await backend.model(body.model, "video", request.headers)
    assert isinstance(model, VideoDescription)
    return client.model, client.stream_video(body.prompt, body.negative_prompt, **body.options(model))


@router.post("", openapi_extra=TAKES_BODY)
async def create_video(body: Body, request: Request, backend: BackendOf, library: Library) -> dict[str, Any]:
    """Starts a video, and answers once the model has accepted it."""
    library.check_room()
    model, pieces = await start(body, request, backend)
    return library.add(await anext(pieces), pieces, model, body.prompt).entry()


@router.post("/sync", openapi_extra=TAKES_BODY, **GIVES_FILE)
async def stream_video(body: Body, request: Request, backend: BackendOf) -> Response:
    """The MP4, as it is decoded. A failure in mid-file breaks the connection."""
    _, pieces = await start(body, request, backend)
    filled = with_data(pieces)
    first = await anext(filled)

    async def content() -> AsyncGenerator[bytes, None]:
        async with aclosing(filled):
            yield first.data
            async for piece in filled:
                yield piece.data

    headers = {"X-Request-Id": first.info["id"], "X-Seed": str(first.info["seed"]), "X-Accel-Buffering": "no"}
    return StreamingResponse(content(), headers=headers, media_type="video/mp4")


async def with_data(pieces: AsyncGenerator[Video, None]) -> AsyncGenerator[Video, None]:
    async with aclosing(pieces):
        async for piece in pieces:
            if piece.data:
                yield piece
    piece.check_complete()


@router.get("")
async def list_videos(
    library: Library,
    after: str | None = None,
    limit: Annotated[int, Query(ge=0, le=100)] = 20,
    order: Literal["asc", "desc"] = "desc",
) -> dict[str, Any]:
    ids = list(library.videos)[:: 1 if order == "asc" else -1]
    if after is not None and after not in ids:
        raise invalid("after", "is not the id of a video here")
    ids = ids[ids.index(after) + 1 :] if after else ids
    page = ids[:limit]
    ends = {"first_id": page[0] if page else None, "last_id": page[-1] if page else None, "has_more": len(ids) > limit}
    return {"object": "list", "data": [library[video_id].entry() for video_id in page]} | ends


@router.get("/{video_id}")
async def get_video(video_id: str, library: Library, request: Request, response: Response) -> dict[str, Any]:
    """Its status and progress."""
    video = library[video_id]
    if "x-stainless-poll-helper" in request.headers:  # OpenAI's SDK would sleep for a second, and miss the end
        response.headers["OpenAI-Poll-After-Ms"] = "1"
        with suppress(TimeoutError):
            await asyncio.wait_for(video.ended.wait(), 1)
    return video.entry()


@router.get("/{video_id}/content", **GIVES_FILE)
async def get_video_content(video_id: str, library: Library, variant: Literal["video"] = "video") -> Response:
    if (video := library[video_id]).status != "completed":
        raise TritoneError("NOT_FOUND", f"video_id: has no content, since its status is {video.status}")
    return FileResponse(video.path, media_type="video/mp4", filename=video.path.name, content_disposition_type="inline")


@router.delete("/{video_id}")
async def delete_video(video_id: str, library: Library) -> dict[str, Any]:
    """Also stops a video that is still being made."""
    await library.delete(video_id)
    return {"id": video_id, "object": "video.deleted", "deleted": True}
