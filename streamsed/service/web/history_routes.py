"""The paths that read the history: events, counts, clips and the export."""

import asyncio
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Literal

from aiohttp import web

from streamsed.errors import DataError
from streamsed.local_time import find_zone, iso_time
from streamsed.reporting.counts import local_edges
from streamsed.service.hub import Hub
from streamsed.service.messages import Message
from streamsed.service.storage.clips import ClipRecorder
from streamsed.service.storage.export import export_verdicts
from streamsed.service.storage.history import History
from streamsed.service.storage.reading import NO_VERDICT, EventFilter, HistoryReader, open_history
from streamsed.service.storage.retention import DAY_SECONDS
from streamsed.service.web.http import Query, Refusal, respond_json
from streamsed.service.web.server import VISITOR, require_full_access

HISTORY_PAGE, MAX_HISTORY_PAGE = 100, 1000
FILTERS = ("label", "stream", "from", "to", "verdict", "held_back", "id", "timezone")
BIN_SECONDS = {"hour": 3600, "day": DAY_SECONDS}
DEFAULT_BINS, MAX_BINS = {"hour": 24, "day": 30}, 2400
PREVIEW_SECONDS = 7 * DAY_SECONDS


class HistoryRoutes:
    """`clips` gives the recorder, which new settings may replace."""

    def __init__(self, hub: Hub, history: History, clips: Callable[[], ClipRecorder | None]) -> None:
        self._hub, self._history, self._clips = hub, history, clips

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/history", self._events),
            web.get("/stats", self._stats),
            web.get("/preview", self._preview),
            web.get("/clips/{id}.wav", self._clip),
            web.get("/verdicts.zip", self._export),
        ]

    def _read_filter(self, query: Query) -> tuple[EventFilter, tzinfo]:
        """Any name is taken, since the history may hold streams and labels that have left the settings."""
        zone = find_zone(name) if (name := query.text("timezone")) else UTC
        chosen = EventFilter(
            query.names("stream", self._hub.streams),
            query.names("label", self._hub.labels),
            query.moment("from", zone),
            query.moment("to", zone),
            query.choice("verdict", ("right", "wrong", NO_VERDICT)),
            query.flag("held_back") if query.text("held_back") else None,
            query.text("id"),
        )
        return chosen, zone

    async def _events(self, request: web.Request) -> web.Response:
        query = Query(request, "limit", "before", "latest", *FILTERS)
        (chosen, _), limit = self._read_filter(query), min(query.number("limit") or HISTORY_PAGE, MAX_HISTORY_PAGE)
        before, is_by_event = query.number("before"), query.flag("latest")
        newest = self._hub.seq + 1

        def ask(reader: HistoryReader) -> list[Message]:
            if is_by_event:
                return reader.latest_messages(chosen, before, limit)
            return reader.messages(chosen, before or newest, limit)

        messages, recorder = (await self._history.search(ask))[:limit], self._clips()
        ids = {message["id"] for message in messages} if request[VISITOR].may_write else set()
        clips = {each: f"clips/{each}.wav" for each in ids if recorder and each in recorder.folder}
        return respond_json({"messages": messages, "clips": clips, "more": len(messages) == limit})

    async def _stats(self, request: web.Request) -> web.Response:
        query = Query(request, "by", *FILTERS)
        by: Literal["hour", "day"] = "day" if query.choice("by", BIN_SECONDS) == {"day"} else "hour"
        chosen, zone = self._read_filter(query)
        stop = chosen.stop or max(time.time(), chosen.start or 0)
        start = chosen.start or stop - (DEFAULT_BINS[by] - (not chosen.stop)) * BIN_SECONDS[by]
        if not 0 <= stop - start <= MAX_BINS * BIN_SECONDS[by]:
            raise Refusal(400, f"`from` must lie before `to`, by {MAX_BINS} {by}s at most")
        edges = local_edges(max(start, DAY_SECONDS), max(stop, DAY_SECONDS), zone, by)
        chosen = replace(chosen, counted=chosen.verdicts is None and chosen.held_back is None)
        counts = await self._history.query(lambda reader: reader.counts(chosen, edges))
        times = [iso_time(edge, zone) for edge in edges]
        rows = zip(times[:-1], times[1:], counts.events.tolist(), counts.seconds.tolist(), strict=True)
        bins = [dict(zip(("start", "end", "count", "seconds"), row, strict=True)) for row in rows]
        return respond_json({"by": by, "timezone": str(zone), "bins": bins})

    async def _preview(self, request: web.Request) -> web.Response:
        """What a threshold would have done to the last week's events."""
        query = Query(request, "stream", "label", "threshold")
        try:
            threshold = float(query.text("threshold") or "")
        except ValueError:
            threshold = -1
        if not 0 <= threshold <= 1:
            raise Refusal(400, "`threshold` takes a number from 0 to 1")
        chosen = replace(self._read_filter(query)[0], start=time.time() - PREVIEW_SECONDS, held_back=False)
        return respond_json(await self._history.query(lambda reader: reader.count_by_threshold(chosen, threshold)))

    async def _clip(self, request: web.Request) -> web.FileResponse:
        require_full_access(request)
        event_id, recorder = request.match_info["id"], self._clips()
        if not recorder or event_id not in recorder.folder:
            raise Refusal(404, "there is no such clip; it may have made room for newer ones")
        return web.FileResponse(recorder.folder.path_of(event_id), headers={"Content-Type": "audio/wav"})

    async def _export(self, request: web.Request) -> web.Response:
        require_full_access(request)
        if not (recorder := self._clips()):
            raise Refusal(404, "no audio is kept, so there is nothing to export; set `clips` in the settings")
        file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it

        def export(reader: HistoryReader) -> int:
            return export_verdicts(reader, recorder.folder, recorder.settings.lead_in, file)

        def export_on_own_connection() -> int:
            assert self._history.path
            with open_history(self._history.path) as reader:
                return export(reader)

        try:
            # Copying clips may take long, and must not hold up the page's queries.
            count = await (
                asyncio.to_thread(export_on_own_connection) if self._history.path else self._history.query(export)
            )
        except OSError as error:
            raise DataError(f"cannot write the export ({error.strerror})") from None
        if not count:
            raise Refusal(404, "no event with a verdict has a clip yet")
        file.seek(0)
        headers = {"Content-Disposition": 'attachment; filename="verdicts.zip"'}
        return web.Response(body=file, content_type="application/zip", headers=headers)
