-- Format 1 kept only the sentence of the blocker that failed an item, in these very words.
ALTER TABLE items ADD COLUMN failed_on TEXT;
UPDATE items SET failed_on = CASE
    WHEN failure LIKE repo || ' is not onboarded; run %' THEN 'offboarded'
    WHEN failure LIKE 'the clone of % is no longer at %' THEN 'clone_missing'
    WHEN failure LIKE 'the clone of % was approved at %' THEN 'clone_elsewhere'
    WHEN failure LIKE '/% is no longer a clone of %' THEN 'other_origin'
    WHEN failure LIKE 'Claude Code does not trust %' THEN 'untrusted'
    WHEN failure LIKE '.%.json changed on origin/%' THEN 'settings_changed'
END WHERE failure IS NOT NULL;

ALTER TABLE items ADD COLUMN unwanted INTEGER NOT NULL DEFAULT 0;

CREATE TABLE open_pulls (
    item INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    pull TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE remarks (
    item    INTEGER PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    remarks TEXT NOT NULL -- JSON
) STRICT;
