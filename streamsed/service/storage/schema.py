"""The tables of a history file, as the steps that lead from each version to the next."""

APPLICATION_ID = int.from_bytes(b"ssed")

_ENDED_UNIX = "round((julianday(ended.time) - 2440587.5) * 86400, 3)"
# An event as one row, made of its messages. An offset may refine its onset, so `start` is counted back from it.
EVENTS_OF_MESSAGES = f"""
SELECT began.seq AS seq, ended.seq AS offset_seq, began.id AS id,
       json_extract(began.json, '$.stream') AS stream, json_extract(began.json, '$.label') AS label,
       coalesce(
           round({_ENDED_UNIX} + json_extract(ended.json, '$.onset') - json_extract(ended.json, '$.offset'), 3),
           round((julianday(began.time) - 2440587.5) * 86400, 3)) AS start,
       {_ENDED_UNIX} AS stop,
       json_extract(coalesce(ended.json, began.json), '$.score') AS score,
       json_extract(coalesce(ended.json, began.json), '$.level_dbfs') AS level_dbfs,
       json_extract(ended.json, '$.laeq') AS laeq, json_extract(ended.json, '$.lafmax') AS lafmax,
       json_extract(ended.json, '$.la90') AS la90, json_extract(ended.json, '$.level_unit') AS level_unit,
       json_extract(ended.json, '$.reason') AS reason, json_extract(began.json, '$.held_back') AS held_back,
       NULL AS verdict, NULL AS clip_lead_in
FROM messages AS began
LEFT JOIN messages AS ended ON ended.id = began.id AND ended.type = 'offset' AND json_valid(ended.json)
WHERE began.type = 'onset' AND json_valid(began.json)
"""
# Every time zone's hours begin at a quarter of an hour of UTC, so no other event can lie in two bins of a chart.
CROSSES_A_QUARTER_HOUR = "CAST(start / 900 AS INTEGER) < CAST(stop / 900 AS INTEGER)"

_TO_VERSION_1 = f"""
CREATE TABLE messages (seq INTEGER PRIMARY KEY, id TEXT NOT NULL, type TEXT NOT NULL, time TEXT NOT NULL,
                       json TEXT NOT NULL);
CREATE INDEX messages_by_id ON messages (id, type);
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
"""

_TO_VERSION_2 = f"""
CREATE TABLE event_rows (
    seq INTEGER PRIMARY KEY, offset_seq INTEGER, id TEXT NOT NULL, stream TEXT, label TEXT, start REAL, stop REAL,
    score REAL, level_dbfs REAL, laeq REAL, lafmax REAL, la90 REAL, level_unit TEXT, reason TEXT, held_back TEXT,
    verdict TEXT, clip_lead_in REAL);
INSERT OR IGNORE INTO event_rows {EVENTS_OF_MESSAGES};
-- These two hold every column that a filter reads, so that a search never has to visit the table.
CREATE INDEX events_by_start ON event_rows (start, seq, stop, stream, label, verdict, held_back);
CREATE INDEX events_by_offset ON event_rows (offset_seq, start, stream, label, verdict, held_back);
CREATE INDEX events_across_bins ON event_rows (start) WHERE {CROSSES_A_QUARTER_HOUR};
CREATE TABLE embeddings (seq INTEGER PRIMARY KEY, space TEXT NOT NULL, vectors BLOB NOT NULL);
-- It is never pruned, and so has its own copy of what a correction needs.
CREATE TABLE verdicts (id TEXT PRIMARY KEY, stream TEXT NOT NULL, label TEXT NOT NULL, start REAL NOT NULL,
                       verdict TEXT NOT NULL, space TEXT, vectors BLOB);
CREATE TABLE listening (stream TEXT NOT NULL, start REAL NOT NULL, stop REAL NOT NULL, model TEXT NOT NULL,
                        thresholds TEXT NOT NULL, PRIMARY KEY (stream, start));
DROP VIEW IF EXISTS events;
CREATE VIEW events AS
  SELECT id, stream, label, strftime('%Y-%m-%dT%H:%M:%f+00:00', start, 'unixepoch') AS began,
         strftime('%Y-%m-%dT%H:%M:%f+00:00', stop, 'unixepoch') AS ended, score, reason,
         level_dbfs, laeq, lafmax, la90, level_unit, verdict, held_back
  FROM event_rows;
"""

MIGRATIONS = (_TO_VERSION_1, _TO_VERSION_2)
VERSION = len(MIGRATIONS)


def migration_script(version: int) -> str:
    """One transaction, from that version to the present one. A new file has version 0."""
    return f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])} PRAGMA user_version = {VERSION}; COMMIT;"
