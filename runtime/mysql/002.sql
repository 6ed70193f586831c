-- This version only adds tables, so it takes no lock on those that a running service uses.

-- How the deliveries of a message ended, for one that came more than once. The id is a hash of the
-- scope, the queue and the message's id. A row is deleted when its message is acked.
CREATE TABLE IF NOT EXISTS qgen_attempts (
    id            VARBINARY(64) NOT NULL PRIMARY KEY,
    delivery      INTEGER NOT NULL,
    failures      INTEGER NOT NULL,
    interruptions INTEGER NOT NULL,
    running       INTEGER NOT NULL,
    alone         INTEGER NOT NULL,
    updated_at    BIGINT NOT NULL
) ENGINE = InnoDB;

-- Where the consumer of each queue last read from. A message reaches it through this lane, with
-- this header.
CREATE TABLE IF NOT EXISTS qgen_queues (
    scope      VARBINARY(100) NOT NULL,
    queue      VARBINARY(100) NOT NULL,
    lane       VARBINARY(200) NOT NULL,
    header     BLOB,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (scope, queue)
) ENGINE = InnoDB;

-- The header that a redrive gives to the message of a dead letter, if it needs one.
CREATE TABLE IF NOT EXISTS qgen_dead_letter_headers (
    id     VARBINARY(64) NOT NULL PRIMARY KEY,
    header BLOB NOT NULL
) ENGINE = InnoDB;

-- The services that consume each queue, so that two which split one can be noticed. If another broker
-- carries the queue, the lane is an outbox, and broker is that broker's id.
CREATE TABLE IF NOT EXISTS qgen_services (
    queue   VARBINARY(100) NOT NULL,
    lane    VARBINARY(200) NOT NULL,
    broker  VARBINARY(200) NOT NULL,
    service VARBINARY(400) NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (queue, lane, broker, service)
) ENGINE = InnoDB;

-- The highest version that has been committed for each entity of a queue with newest_wins. Versions are
-- hex digits, which sort as their values do. No row is ever swept.
CREATE TABLE IF NOT EXISTS qgen_marks (
    scope   VARBINARY(100) NOT NULL,
    queue   VARBINARY(100) NOT NULL,
    entity  VARBINARY(200) NOT NULL,
    version VARBINARY(64) NOT NULL,
    PRIMARY KEY (scope, queue, entity)
) ENGINE = InnoDB;
