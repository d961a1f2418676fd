-- Fills a new state.db with finished work: an item every quarter of an hour, each with a session, a merged pull
-- request, its times and ten log records. The last is 25 hours old, since the report lists the last day, which is the
-- present. The temporary table `given` says how much.

BEGIN;

CREATE TEMP TABLE past AS
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers, given WHERE n < finished)
SELECT n, printf('acme/service-%03d', n % repos) AS repo, 10000 + n AS issue,
       now - 90000000000 - (finished - n) * 900000000 AS time,
       printf('00000000-0000-4000-8000-%012d', n) AS uuid
FROM numbers, given WHERE n <= finished;

INSERT INTO items (id, repo, issue, forge_id, simulated, title, author, labels, created_at, state, state_since,
                   dispatched, kept, generation, branch, worktree, conversation, cleanup_due)
SELECT n, repo, issue, -n, 0, 'Handle the case that an old report describes', 'octo', '["robot-army"]', time, 'done',
       time, 1, 0, 1, 'robot-army/issue-' || issue, printf('/nonexistent/%s/issue-%d', repo, issue), uuid, 0
FROM past;

INSERT INTO sessions (item, attempt, mode, origin, forced, claimed_at, phase, phase_since, conversation, comment_due,
                      needs_you, closed_at, exit, pane)
SELECT n, uuid, 'dispatch', 'ready', 0, time, 'confirmed', time, uuid, 0, 0, time, '{"code":0}',
       '{"pid":1,"started":1,"boot":"earlier"}' FROM past;

INSERT INTO pull_requests (item, number, state, head_sha, url)
SELECT n, issue, 'merged', printf('%040d', n), printf('https://github.com/%s/pull/%d', repo, issue) FROM past;

WITH kinds (kind) AS (VALUES ('global_cap'), ('working'), ('awaiting_review'))
INSERT INTO times (item, kind, spent, since, running) SELECT n, kind, 300000000, time, 0 FROM past CROSS JOIN kinds;

WITH steps (step, action, detail) AS (VALUES
    (0, 'item.found', '{"to":"ready","simulated":false}'),
    (1, 'item.transition', '{"from":"ready","to":"dispatching","reason":"dispatch"}'),
    (2, 'git.worktree', '{"branch":"robot-army/issue"}'),
    (3, 'session.started', '{"mode":"dispatch"}'),
    (4, 'item.transition', '{"from":"dispatching","to":"active","reason":"the worker registered"}'),
    (5, 'session.needs_you', '{"reason":"permission prompt"}'),
    (6, 'pull_request.found', '{"state":"open"}'),
    (7, 'pull_request.changed', '{"state":"merged"}'),
    (8, 'item.transition', '{"from":"active","to":"done","reason":"its issue was closed"}'),
    (9, 'session.ended', '{"exit":{"code":0}}'))
INSERT INTO log (time, action, outcome, source, item, repo, detail)
SELECT time + step, action, 'ok', 'daemon', n, repo, detail FROM past CROSS JOIN steps;

-- The load changes every five minutes.
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers, given WHERE n < sampled_days * 288)
INSERT INTO samples (time, load)
SELECT now - n * 300000000,
       json_object('cap', 2, 'ours', n % 3, 'others', 0, 'simulated', 0, 'in_flight', 0,
                   'reasons', json_object('global_cap', n % 7))
FROM numbers, given;

COMMIT;
