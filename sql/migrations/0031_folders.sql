-- Finds the results inside a folder, so that cleaning up one run need not read all the others.
-- A B-tree's keys must be short, and the start of a location is enough to narrow the search.

CREATE INDEX result_by_folder ON result (left(location, 400)) WHERE NOT missing;
