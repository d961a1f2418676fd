-- What the user has kept or cancelled.
CREATE INDEX items_kept ON items (id) WHERE kept;
UPDATE items SET follow_up = json_set(follow_up, '$.cancelled', json('true'))
WHERE state = 'interrupted' AND (SELECT ending FROM sessions WHERE item = items.id ORDER BY id DESC LIMIT 1) = 'cancel';

-- So that finding the few items that have left the queue does not read the queue.
CREATE INDEX items_unqueued ON items (id) WHERE state NOT IN ('ready', 'done', 'abandoned');

-- What sessions have used.
ALTER TABLE items ADD COLUMN usage TEXT NOT NULL DEFAULT '{}'; -- JSON

-- What all items used in one minute. The minutes of an old day are merged into its first.
CREATE TABLE spending (
    minute      INTEGER PRIMARY KEY, -- since the epoch
    time        INTEGER NOT NULL,    -- of the latest use in it
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        INTEGER,             -- millionths of a dollar
    subscribed  INTEGER NOT NULL
) STRICT;

CREATE TABLE conversations (
    item    INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    id      TEXT NOT NULL,
    counted TEXT NOT NULL, -- JSON
    PRIMARY KEY (item, id)
) STRICT, WITHOUT ROWID;

-- The model's responses that have been counted, until their item is finished.
CREATE TABLE responses (
    item        INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    id          TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    PRIMARY KEY (item, id)
) STRICT, WITHOUT ROWID;

-- The items whose session is open, or has not been read to its end.
CREATE TABLE metered (
    item INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE
) STRICT;
INSERT INTO metered SELECT DISTINCT item FROM sessions JOIN items ON items.id = item
WHERE NOT simulated AND (closed_at IS NULL OR state NOT IN ('done', 'abandoned'));

-- How long an item has worked, or waited for one reason, while a daemon looked on.
CREATE TABLE times (
    item    INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    kind    TEXT NOT NULL,
    spent   INTEGER NOT NULL, -- in the spells that have ended
    since   INTEGER NOT NULL, -- when the latest began
    running INTEGER NOT NULL,
    PRIMARY KEY (item, kind)
) STRICT, WITHOUT ROWID;
CREATE INDEX times_running ON times (item) WHERE running;

CREATE INDEX items_done ON items (state_since) WHERE state = 'done';
ALTER TABLE pull_requests ADD COLUMN size TEXT; -- JSON

-- The forge, and the remotes of a repository.
ALTER TABLE repos RENAME COLUMN github_id TO forge_id;
ALTER TABLE items RENAME COLUMN github_id TO forge_id;
ALTER TABLE repos ADD COLUMN remotes TEXT NOT NULL DEFAULT '{"fetch":"origin","push":"origin"}'; -- JSON

-- The agent of a session, and of an item's last conversation.
ALTER TABLE sessions ADD COLUMN agent TEXT NOT NULL DEFAULT 'claude';
ALTER TABLE items ADD COLUMN agent TEXT NOT NULL DEFAULT 'claude';

-- Where a session's agent runs.
ALTER TABLE sessions ADD COLUMN place TEXT NOT NULL DEFAULT 'local';
