-- This version only adds tables, so it takes no lock on those that a running service uses.

-- How the deliveries of a message ended, for one that came more than once. The id is a hash of the
-- scope, the queue and the message's id. A row is deleted when its message is acked.
CREATE TABLE IF NOT EXISTS qgen_attempts (
    id            TEXT NOT NULL PRIMARY KEY,
    delivery      INTEGER NOT NULL,
    failures      INTEGER NOT NULL,
    interruptions INTEGER NOT NULL,
    running       INTEGER NOT NULL,
    alone         INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL
) WITHOUT ROWID;

-- Where the consumer of each queue last read from. A message reaches it through this lane, with
-- this header.
CREATE TABLE IF NOT EXISTS qgen_queues (
    scope      TEXT NOT NULL,
    queue      TEXT NOT NULL,
    lane       TEXT NOT NULL,
    header     TEXT,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (scope, queue)
) WITHOUT ROWID;

-- The header that a redrive gives to the message of a dead letter, if it needs one.
CREATE TABLE IF NOT EXISTS qgen_dead_letter_headers (
    id     TEXT NOT NULL PRIMARY KEY,
    header TEXT NOT NULL
) WITHOUT ROWID;

-- The services that consume each queue, so that two which split one can be noticed. If another broker
-- carries the queue, the lane is an outbox, and broker is that broker's id.
CREATE TABLE IF NOT EXISTS qgen_services (
    queue   TEXT NOT NULL,
    lane    TEXT NOT NULL,
    broker  TEXT NOT NULL,
    service TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (queue, lane, broker, service)
) WITHOUT ROWID;

-- The highest version that has been committed for each entity of a queue with newest_wins. Versions are
-- hex digits, which sort as their values do. No row is ever swept.
CREATE TABLE IF NOT EXISTS qgen_marks (
    scope   TEXT NOT NULL,
    queue   TEXT NOT NULL,
    entity  TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (scope, queue, entity)
) WITHOUT ROWID;
