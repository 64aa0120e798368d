"""The paths that change something: verdicts, overrides and taught sounds."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from streamsed.errors import AudioError
from streamsed.service.changes import StreamChange
from streamsed.service.control import Control
from streamsed.service.hub import Hub
from streamsed.service.names import as_known
from streamsed.service.storage.clip_folder import write_wav
from streamsed.service.storage.clips import ClipRecorder
from streamsed.service.streams.recent_audio import TEACHING_SECONDS, as_pcm
from streamsed.service.verdicts import Verdicts
from streamsed.service.web.http import Refusal, read_body, respond_json

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
NAME = "{name:.+}"  # it may hold a slash, which nginx passes on unescaped


class _VerdictBody(BaseModel):
    model_config = STRICT
    verdict: Literal["right", "wrong"] | None


class _SoundBody(BaseModel):
    model_config = STRICT
    label: str
    seconds: Annotated[float, Field(ge=1, le=TEACHING_SECONDS)] | None = None
    clips: list[str] = []


class ChangeRoutes:
    def __init__(
        self, hub: Hub, control: Control, verdicts: Verdicts, clips: Callable[[], ClipRecorder | None]
    ) -> None:
        self._hub, self._control, self._verdicts, self._clips = hub, control, verdicts, clips

    def routes(self) -> list[web.RouteDef]:
        return [
            web.put("/history/{id}/verdict", self._give_verdict),
            web.get("/verdicts", self._list_verdicts),
            web.patch(f"/streams/{NAME}", self._change),
            web.post(f"/streams/{NAME}/sounds", self._teach),
            web.delete(f"/streams/{NAME}/sounds/{{label}}", self._forget),
        ]

    async def _give_verdict(self, request: web.Request) -> web.Response:
        body = await read_body(request, _VerdictBody)
        if not (described := await self._verdicts.give(request.match_info["id"], body.verdict)):
            raise Refusal(404, "there is no such event; it may have been pruned")
        return respond_json(described)

    async def _list_verdicts(self, _request: web.Request) -> web.Response:
        return respond_json({"verdicts": self._verdicts.describe_all()})

    async def _change(self, request: web.Request) -> web.Response:
        name = self._stream_name(request)
        await self._control.change(name, await read_body(request, StreamChange))
        return respond_json(self._hub.describe(name))

    async def _teach(self, request: web.Request) -> web.Response:
        name, body, recorder = self._stream_name(request), await read_body(request, _SoundBody), self._clips()
        if bool(body.seconds) == bool(body.clips):
            raise Refusal(400, "give either `seconds` or `clips`")
        paths = [recorder.folder.path_of(each) for each in body.clips if recorder and each in recorder.folder]
        if len(paths) < len(body.clips):
            raise Refusal(404, "one of those clips is not there; it may have made room for newer ones")
        blocks = self._hub.streams[name].recent_audio.last(body.seconds) if body.seconds else []
        if not paths and not blocks:
            raise Refusal(409, "this stream is hearing nothing now")

        def recordings(folder: Path) -> list[Path]:
            if blocks:
                paths.append(folder / "the last seconds")
                with paths[0].open("wb") as file:
                    write_wav(file, as_pcm(blocks))
            return paths

        try:
            return respond_json(await self._control.teach(name, body.label, recordings))
        except AudioError as error:
            raise Refusal(400, str(error).replace(str(paths[0]), paths[0].name) if blocks else str(error)) from None

    async def _forget(self, request: web.Request) -> web.Response:
        await self._control.forget(name := self._stream_name(request), request.match_info["label"])
        return respond_json(self._hub.describe(name))

    def _stream_name(self, request: web.Request) -> str:
        if (name := as_known(request.match_info["name"], self._hub.streams)) not in self._hub.streams:
            raise Refusal(404, f"there is no stream {name!r}")
        return name
