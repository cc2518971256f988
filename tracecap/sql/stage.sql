-- # Stages
-- A stage belongs to the inference with its `frame`, never to one that it merely overlaps.

CREATE OR REPLACE PERFETTO TABLE _tracecap_stage AS
WITH stage AS MATERIALIZED (
  SELECT
    t.run,
    s.id,
    s.name,
    s.ts,
    s.dur,
    s.parent_id,
    s.arg_set_id,
    extract_arg(s.arg_set_id, 'debug.frame') AS frame
  FROM slice AS s
  CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
  WHERE s.category = 'stage'
)
SELECT
  s.id,
  s.run,
  s.frame,
  s.name,
  s.ts,
  s.dur,
  extract_arg(s.arg_set_id, 'debug.timing') AS timing,
  extract_arg(s.arg_set_id, 'debug.enclosing') AS enclosing,
  s.dur >= 0 AND m.excluded IS NULL AND (s.frame IS NULL OR f.counted IS 1) AS counted,
  f.id AS inference_id,
  s.parent_id IS f.id AS in_inference,
  s.arg_set_id
FROM stage AS s
LEFT JOIN _tracecap_frame AS f ON f.frame = s.frame AND +f.run = s.run
LEFT JOIN _tracecap_marks AS m ON m.arg_set_id = s.arg_set_id;

-- One row for each stage slice.
CREATE OR REPLACE PERFETTO VIEW tracecap_stage (
  -- The run.
  run LONG,
  -- Its row in Perfetto's `slice` table.
  id LONG,
  -- The inference it belongs to; null for a stage outside any.
  frame LONG,
  -- Such as `preprocess` or `npu.compute`.
  name STRING,
  -- Its start.
  ts TIMESTAMP,
  -- Its duration.
  dur DURATION,
  -- `measured`, `placed`, `aggregate` or `estimated`.
  timing STRING,
  -- The name of the stage or layer that encloses it.
  enclosing STRING,
  -- 1 if the metrics count it, else 0.
  counted BOOL,
  -- For `extract_arg(arg_set_id, 'debug.NAME')`.
  arg_set_id ARGSETID
) AS
SELECT run, id, frame, name, ts, dur, timing, enclosing, counted, arg_set_id FROM _tracecap_stage;

CREATE OR REPLACE PERFETTO TABLE _tracecap_stage_totals AS
SELECT
  run,
  name,
  max(enclosing) AS enclosing,
  max(CASE timing WHEN 'measured' THEN 0 WHEN 'placed' THEN 1 WHEN 'aggregate' THEN 2 ELSE 3 END)
    AS doubt,
  min(ts) AS first_ts,
  count(*) AS count,
  count(frame) AS in_frames,
  sum(dur) AS total,
  percentile(dur, 50) AS p50,
  percentile(dur, 95) AS p95,
  percentile(dur, 99) AS p99
FROM _tracecap_stage
WHERE counted = 1
GROUP BY name, run;

-- One row for each stage name, in order of first appearance.
CREATE OR REPLACE PERFETTO VIEW tracecap_stage_stats (
  -- The run.
  run LONG,
  -- The stage.
  name STRING,
  -- The name of the stage or layer that encloses it.
  enclosing STRING,
  -- The least certain `timing` among its slices.
  timing STRING,
  -- Slices counted.
  count LONG,
  -- The median duration of one slice.
  p50_ns DOUBLE,
  -- The 95th percentile; null for an aggregate.
  p95_ns DOUBLE,
  -- The 99th percentile; null for an aggregate.
  p99_ns DOUBLE,
  -- The mean duration.
  mean_ns DOUBLE,
  -- The sum of the durations.
  total_ns LONG,
  -- The median, when the clock's rate is unknown.
  p50_ticks DOUBLE,
  -- Its total as a share of the inferences' total; null for a stage outside any inference.
  share_pct DOUBLE,
  -- Its total as a share of wall time. Over 100 means that several ran at once.
  busy_pct DOUBLE
) AS
SELECT
  s.run,
  s.name,
  s.enclosing,
  t.timing,
  s.count,
  s.p50 * u.ns AS p50_ns,
  iif(t.timing = 'aggregate', NULL, s.p95) * u.ns AS p95_ns,
  iif(t.timing = 'aggregate', NULL, s.p99) * u.ns AS p99_ns,
  1.0 * s.total / s.count * u.ns AS mean_ns,
  s.total * u.ns AS total_ns,
  s.p50 * u.ticks AS p50_ticks,
  iif(s.in_frames = s.count, 100.0 * s.total / l.total, NULL) AS share_pct,
  iif(s.in_frames = s.count, 100.0 * s.total / w.wall, NULL) AS busy_pct
FROM _tracecap_stage_totals AS s
JOIN _tracecap_unit AS u ON u.run = s.run
JOIN _tracecap_timing AS t ON t.doubt = s.doubt
LEFT JOIN _tracecap_latency AS l ON l.run = s.run
LEFT JOIN _tracecap_wall AS w ON w.run = s.run
ORDER BY s.run, s.first_ts, s.total DESC;
