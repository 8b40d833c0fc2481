-- The relations that cannot be opened now, and the views that read them. A lock that is only waited
-- for counts too, since later requests queue behind it.
WITH locked AS (
    SELECT DISTINCT relation FROM pg_locks
    WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
SELECT relation FROM locked
UNION SELECT w.ev_class
      FROM locked
      JOIN pg_depend d ON (d.refclassid, d.refobjid) = ('pg_class'::regclass, relation)
      JOIN pg_rewrite w ON (w.tableoid, w.oid) = (d.classid, d.objid)
      WHERE w.ev_type = '1'
