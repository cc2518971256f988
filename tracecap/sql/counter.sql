-- # Counters
-- A quantity that the machine does not report has no counter at all.

-- One row for each sample.
CREATE OR REPLACE PERFETTO VIEW tracecap_counter (
  -- The run.
  run LONG,
  -- The counter.
  name STRING,
  -- Its unit.
  unit STRING,
  -- When it was sampled.
  ts TIMESTAMP,
  -- The sample.
  value DOUBLE
) AS
SELECT t.run, t.name, k.unit, c.ts, c.value
FROM counter AS c
CROSS JOIN _tracecap_track AS t ON t.id = c.track_id
CROSS JOIN counter_track AS k ON k.id = c.track_id;

CREATE OR REPLACE PERFETTO TABLE _tracecap_counter_totals AS
SELECT
  track_id,
  count(*) AS count,
  min(value) AS least,
  avg(value) AS mean,
  max(value) AS most,
  max(id) AS last_id
FROM counter
GROUP BY track_id;

-- One row for each counter, over the whole run.
CREATE OR REPLACE PERFETTO VIEW tracecap_counter_stats (
  -- The run.
  run LONG,
  -- The counter.
  name STRING,
  -- Its unit.
  unit STRING,
  -- Samples taken.
  count LONG,
  -- The lowest sample.
  min DOUBLE,
  -- The mean of the samples, not weighted by time.
  mean DOUBLE,
  -- The highest sample.
  max DOUBLE,
  -- The last sample.
  last DOUBLE
) AS
SELECT
  t.run,
  t.name,
  k.unit,
  c.count,
  c.least AS min,
  c.mean,
  c.most AS max,
  (SELECT value FROM counter WHERE id = c.last_id) AS last
FROM _tracecap_counter_totals AS c
JOIN _tracecap_track AS t ON t.id = c.track_id
JOIN counter_track AS k ON k.id = c.track_id
ORDER BY t.run, +t.name;
