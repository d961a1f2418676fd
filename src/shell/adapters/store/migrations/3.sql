-- What sessions have used.


-- What sessions ask for, and how long items waited.


-- The forge, and the remotes of a repository.
ALTER TABLE repos RENAME COLUMN github_id TO forge_id;
ALTER TABLE items RENAME COLUMN github_id TO forge_id;

