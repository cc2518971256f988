-- # Stages
-- A stage belongs to the inference with its `frame`, never to one that it merely overlaps.

CREATE OR REPLACE PERFETTO VIEW _tracecap_stage AS
SELECT
  t.run,
  s.id,
  a.frame,
  s.name,
  s.ts,
  s.dur,
  s.parent_id,
  s.arg_set_id,
  coalesce(a.doubt, _tracecap_doubt!(s.arg_set_id)) AS doubt,
  a.is_enclosed,
  s.dur >= 0 AND iif(
    a.frame IS NULL,
    s.arg_set_id NOT IN (SELECT arg_set_id FROM _tracecap_marks WHERE left_out),
    a.sound AND f.counted IS 1
  ) AS counted,
  f.id AS inference_id,
  f.ts AS inference_start,
  f.ts + f.dur AS inference_end
FROM slice AS s
CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
LEFT JOIN _tracecap_frame_args AS a ON a.arg_set_id = s.arg_set_id
LEFT JOIN _tracecap_frame AS f ON f.frame = a.frame AND +f.run = t.run
WHERE s.category = 'stage';

-- The one pass that joins every stage to its frame. `kind` stands for its run and name, since the
-- engine sorts one integer much faster. A stage that is not drawn inside its inference is `loose`,
-- and is cut to that one's bounds.
CREATE OR REPLACE PERFETTO TABLE _tracecap_stage_row AS
SELECT
  id,
  iif(counted, hash(run, coalesce(name, '')), NULL) AS kind,
  dur,
  doubt,
  inference_id,
  parent_id IS NOT inference_id AND NOT is_enclosed AS loose,
  max(ts, inference_start) AS ts,
  min(ts + dur, inference_end) AS until
FROM _tracecap_stage;

-- Without an index, joining the public view by frame would take quadratic time.
CREATE OR REPLACE PERFETTO TABLE _tracecap_stage_indexed AS
SELECT run, id, frame, name, ts, dur, counted, arg_set_id FROM _tracecap_stage;
CREATE OR REPLACE PERFETTO INDEX _by_frame_stage ON _tracecap_stage_indexed(frame);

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
SELECT
  run,
  id,
  frame,
  name,
  ts,
  dur,
  extract_arg(arg_set_id, 'debug.timing') AS timing,
  extract_arg(arg_set_id, 'debug.enclosing') AS enclosing,
  counted,
  arg_set_id
FROM _tracecap_stage_indexed;

CREATE OR REPLACE PERFETTO TABLE _tracecap_stage_totals AS
WITH total AS MATERIALIZED (
  SELECT
    min(id) AS example,
    max(doubt) AS doubt,
    count(*) AS count,
    count(inference_id) AS in_frames,
    sum(dur) AS total,
    percentile(dur, 50) AS p50,
    percentile(dur, 95) AS p95,
    percentile(dur, 99) AS p99
  FROM _tracecap_stage_row
  WHERE kind IS NOT NULL
  GROUP BY kind
)
SELECT
  s.run,
  s.name,
  extract_arg(s.arg_set_id, 'debug.enclosing') AS enclosing,
  s.ts AS first_ts,
  t.*
FROM total AS t
CROSS JOIN _tracecap_stage AS s ON s.id = t.example;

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
  iif(s.in_frames = s.count, 100.0 * s.total / l.total_with_parts, NULL) AS share_pct,
  iif(s.in_frames = s.count, 100.0 * s.total / w.wall * l.count / l.count_with_parts, NULL)
    AS busy_pct
FROM _tracecap_stage_totals AS s
JOIN _tracecap_unit AS u ON u.run = s.run
JOIN _tracecap_timing AS t ON t.doubt = s.doubt
LEFT JOIN _tracecap_latency AS l ON l.run = s.run
LEFT JOIN _tracecap_wall AS w ON w.run = s.run
ORDER BY s.run, s.first_ts, s.total DESC;
