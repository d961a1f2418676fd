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


-- What sessions ask for, and how long items waited.


-- The forge, and the remotes of a repository.
ALTER TABLE repos RENAME COLUMN github_id TO forge_id;
ALTER TABLE items RENAME COLUMN github_id TO forge_id;

