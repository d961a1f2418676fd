-- Format 1 kept only the sentence of the blocker that failed an item, in these very words.
ALTER TABLE items ADD COLUMN failed_on TEXT; -- JSON
UPDATE items SET failed_on = CASE
    WHEN failure LIKE repo || ' is not onboarded; run %' THEN '"offboarded"'
    WHEN failure LIKE 'the clone of % is no longer at %' THEN '"clone_missing"'
    WHEN failure LIKE 'the clone of % was approved at %' THEN '"clone_elsewhere"'
    WHEN failure LIKE '/% is no longer a clone of %' THEN '"other_origin"'
    WHEN failure LIKE 'Claude Code does not trust %' THEN '"untrusted"'
    WHEN failure LIKE '.%.json changed on origin/%' THEN '"settings_changed"'
END WHERE failure IS NOT NULL;

-- It told one failed launch from another by the start of its sentence.
UPDATE repos SET strikes = json_set(strikes, '$.what',
    substr(strikes ->> '$.backoff.fault', 1, instr((strikes ->> '$.backoff.fault') || ': ', ': ') - 1))
WHERE strikes ->> '$.backoff' IS NOT NULL;
UPDATE meta SET value = json_set(value, '$.strikes.what',
    substr(value ->> '$.strikes.backoff.fault', 1, instr((value ->> '$.strikes.backoff.fault') || ': ', ': ') - 1))
WHERE key = 'machine' AND value ->> '$.strikes.backoff' IS NOT NULL;

ALTER TABLE items ADD COLUMN unwanted INTEGER NOT NULL DEFAULT 0;

CREATE TABLE open_pulls (
    item INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    pull TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE remarks (
    item    INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    remarks TEXT NOT NULL -- JSON
) STRICT;

ALTER TABLE items ADD COLUMN follow_up TEXT NOT NULL DEFAULT '{}'; -- JSON
-- Format 1's launch comments carry no mark, and its sessions were never told to mark theirs.
UPDATE items SET follow_up = json_object('unmarked_until', strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
WHERE id IN (SELECT item FROM sessions);

CREATE TABLE messages (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    item     INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    body     TEXT NOT NULL, -- JSON
    progress TEXT NOT NULL, -- JSON
    counts   INTEGER NOT NULL
) STRICT;
CREATE INDEX messages_by_item ON messages (item);
CREATE INDEX items_begun ON items (id) WHERE dispatched AND NOT simulated AND state NOT IN ('done', 'abandoned');

ALTER TABLE repos ADD COLUMN withheld TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE repos ADD COLUMN lacks_dependencies INTEGER NOT NULL DEFAULT 0;
ALTER TABLE repos ADD COLUMN reread_through INTEGER NOT NULL DEFAULT 0;

CREATE TABLE watches (
    item    INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    watch   TEXT NOT NULL, -- JSON
    trouble TEXT
) STRICT;

-- What `copy` and `link` steps put into a worktree, in batches. It can be megabytes, and only a removal needs it.
CREATE TABLE placed (
    id    INTEGER PRIMARY KEY,
    item  INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    files TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX placed_by_item ON placed (item);
INSERT INTO placed (item, files) SELECT id, placed FROM items WHERE placed IS NOT NULL;
ALTER TABLE items DROP COLUMN placed;
