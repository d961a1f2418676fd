-- What sessions have used.


-- What sessions ask for, and how long items waited.


-- The forge, and the remotes of a repository.

