-- Times are microseconds since the epoch. Columns marked JSON hold one JSON value.

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;

CREATE TABLE repos (
    name          TEXT PRIMARY KEY COLLATE NOCASE,
    github_id     INTEGER NOT NULL UNIQUE,
    current_name  TEXT NOT NULL,
    clone         TEXT NOT NULL,
    base_branch   TEXT NOT NULL,
    fingerprint   TEXT NOT NULL, -- JSON
    onboarded     INTEGER NOT NULL,
    approved_at   INTEGER NOT NULL,
    held_since    INTEGER,
    blocker       TEXT,
    strikes       TEXT NOT NULL, -- JSON
    listed        INTEGER NOT NULL,
    poll_failure  TEXT,          -- JSON
    board         TEXT,          -- JSON
    board_problem TEXT,
    board_sought  TEXT           -- JSON
) STRICT;

CREATE TABLE items (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    repo        TEXT NOT NULL COLLATE NOCASE REFERENCES repos (name),
    issue       INTEGER NOT NULL,
    github_id   INTEGER NOT NULL,
    simulated   INTEGER NOT NULL,
    title       TEXT NOT NULL,
    author      TEXT,
    labels      TEXT NOT NULL, -- JSON
    created_at  INTEGER NOT NULL,
    blocked_by  TEXT,          -- JSON
    state       TEXT NOT NULL,
    state_since INTEGER NOT NULL,
    dispatched  INTEGER NOT NULL,
    kept        INTEGER NOT NULL,
    held_since  INTEGER,
    failure     TEXT,
    relaunch    TEXT,          -- JSON
    generation  INTEGER NOT NULL,
    branch      TEXT,
    worktree    TEXT,
    prepared_at INTEGER,
    placed      TEXT,          -- JSON
    conversation TEXT,
    cleanup_due INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX items_by_issue ON items (repo, issue, simulated, github_id);
-- The partial indexes keep every frequent query independent of how much history there is.
CREATE INDEX items_live ON items (repo) WHERE state NOT IN ('done', 'abandoned');
CREATE INDEX items_held ON items (id) WHERE held_since IS NOT NULL;
CREATE INDEX items_cleanup_due ON items (id) WHERE cleanup_due;

CREATE TABLE sessions (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    item         INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    attempt      TEXT NOT NULL UNIQUE,
    mode         TEXT NOT NULL,
    origin       TEXT NOT NULL,
    forced       INTEGER NOT NULL,
    claimed_at   INTEGER NOT NULL,
    phase        TEXT NOT NULL,
    phase_since  INTEGER NOT NULL,
    pane         TEXT, -- JSON
    worker       TEXT, -- JSON
    registered   TEXT, -- JSON
    conversation TEXT NOT NULL,
    comment_due  INTEGER NOT NULL,
    needs_you    INTEGER NOT NULL,
    usage_limit  TEXT, -- JSON
    ending       TEXT,
    closed_at    INTEGER,
    exit         TEXT, -- JSON
    failure      TEXT
) STRICT;
CREATE INDEX sessions_by_item ON sessions (item);
-- Whatever else goes wrong, an item cannot have two open sessions.
CREATE UNIQUE INDEX sessions_open ON sessions (item) WHERE closed_at IS NULL;
CREATE INDEX sessions_comment_due ON sessions (id) WHERE comment_due;

CREATE TABLE pull_requests (
    item     INTEGER NOT NULL REFERENCES items (id) ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    state    TEXT NOT NULL,
    head_sha TEXT NOT NULL,
    url      TEXT NOT NULL,
    PRIMARY KEY (item, number)
) STRICT, WITHOUT ROWID;

-- GitHub's answers with their tags, so that an unchanged poll costs no quota.
CREATE TABLE pages (
    repo TEXT NOT NULL COLLATE NOCASE REFERENCES repos (name),
    key  TEXT NOT NULL,
    etag TEXT NOT NULL,
    next TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (repo, key)
) STRICT;

CREATE TABLE cards (
    repo        TEXT NOT NULL COLLATE NOCASE REFERENCES repos (name),
    issue       INTEGER NOT NULL,
    column_name TEXT NOT NULL,
    position    INTEGER NOT NULL,
    doubted     INTEGER NOT NULL,
    PRIMARY KEY (repo, issue)
) STRICT, WITHOUT ROWID;

CREATE TABLE log (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    time    INTEGER NOT NULL,
    action  TEXT NOT NULL,
    outcome TEXT NOT NULL,
    source  TEXT NOT NULL,
    item    INTEGER,
    repo    TEXT COLLATE NOCASE,
    detail  TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX log_by_time ON log (time);
CREATE INDEX log_by_item ON log (item) WHERE item IS NOT NULL;
CREATE INDEX log_by_action ON log (action);
CREATE INDEX log_by_repo ON log (repo) WHERE repo IS NOT NULL;
CREATE INDEX log_by_repo_action ON log (repo, action) WHERE repo IS NOT NULL;

-- A row lasts as long as its cause, so that an acknowledged anomaly is not raised again.
CREATE TABLE anomalies (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    kind         TEXT NOT NULL,
    item         INTEGER REFERENCES items (id) ON DELETE CASCADE,
    repo         TEXT COLLATE NOCASE,
    detail       TEXT NOT NULL,
    raised_at    INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL
) STRICT;

CREATE TABLE passes (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    data BLOB NOT NULL -- gzip of two lines of JSON: the decisions, then the snapshot
) STRICT;

CREATE TABLE samples (
    time INTEGER PRIMARY KEY,
    load TEXT -- JSON; null from the moment a daemon stops
) STRICT;
