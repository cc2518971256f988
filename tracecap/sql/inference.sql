-- # Inferences
-- Warm-up and excluded inferences are drawn and listed, but every metric leaves them out.
-- Percentiles interpolate linearly.

-- Few slices have these arguments, so one search for each beats a look-up for each slice.
CREATE OR REPLACE PERFETTO TABLE _tracecap_marks AS
WITH mark AS (
  SELECT arg_set_id, key FROM args WHERE key = 'debug.warmup' AND int_value
  UNION ALL
  SELECT arg_set_id, key FROM args WHERE key = 'debug.excluded'
  UNION ALL
  SELECT arg_set_id, key FROM args WHERE key = 'debug.overrun'
  UNION ALL
  SELECT arg_set_id, key FROM args WHERE key = 'debug.parts'
)
SELECT
  arg_set_id,
  max(key IN ('debug.warmup', 'debug.excluded')) AS left_out,
  max(key = 'debug.overrun') AS overrun,
  max(key = 'debug.parts') AS parts_lost
FROM mark
GROUP BY arg_set_id;

-- Slices of one frame mostly share their arguments, so each set is read once.
CREATE OR REPLACE PERFETTO TABLE _tracecap_frame_args AS
SELECT
  a.arg_set_id,
  a.int_value AS frame,
  _tracecap_doubt!(a.arg_set_id) AS doubt,
  a.arg_set_id IN (SELECT arg_set_id FROM args WHERE key = 'debug.enclosing') AS is_enclosed,
  a.arg_set_id NOT IN (SELECT arg_set_id FROM _tracecap_marks WHERE left_out) AS sound
FROM args AS a
WHERE a.key = 'debug.frame';

CREATE OR REPLACE PERFETTO TABLE _tracecap_inference AS
SELECT
  t.run,
  s.id,
  a.frame,
  s.ts,
  s.dur,
  a.doubt,
  s.arg_set_id IN (SELECT arg_set_id FROM args WHERE key = 'debug.extent') AS has_extent,
  s.arg_set_id NOT IN (SELECT arg_set_id FROM _tracecap_marks WHERE parts_lost) AS has_parts,
  -- A slice that a cut trace leaves open has a duration of -1.
  s.dur >= 0 AND a.sound AS counted,
  s.arg_set_id
FROM slice AS s
CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
CROSS JOIN _tracecap_frame_args AS a ON a.arg_set_id = s.arg_set_id
WHERE s.category = 'inference';
CREATE OR REPLACE PERFETTO INDEX _by_frame_inference ON _tracecap_inference(frame);

-- Here `counted` is about the frame's stages and layers. If some are lost, the rest do not count.
CREATE OR REPLACE PERFETTO TABLE _tracecap_frame AS
SELECT frame, run, id, ts, dur, counted AND has_parts AS counted
FROM _tracecap_inference
ORDER BY frame;

-- One row for each inference.
CREATE OR REPLACE PERFETTO VIEW tracecap_inference (
  -- The run.
  run LONG,
  -- Its row in Perfetto's `slice` table.
  id LONG,
  -- Its number, unique in the run.
  frame LONG,
  -- The slice's name.
  name STRING,
  -- Its start.
  ts TIMESTAMP,
  -- From submit to result.
  dur DURATION,
  -- `measured`, `placed`, `aggregate` or `estimated`.
  timing STRING,
  -- Null if `dur` is a latency. `layers` if it is only the sum of the layers, and `pipeline` if it
  -- is only the runtime's own total.
  extent STRING,
  -- 1 on a warm-up run, else 0.
  warmup BOOL,
  -- Why it is out of the metrics, such as `dropped`, `failed`, `partial` or `loss`.
  excluded STRING,
  -- The reason given for a dropped frame.
  drop_reason STRING,
  -- 1 if the metrics count it, else 0.
  counted BOOL,
  -- For `extract_arg(arg_set_id, 'debug.NAME')`.
  arg_set_id ARGSETID
) AS
SELECT
  i.run,
  i.id,
  i.frame,
  (SELECT name FROM slice WHERE id = i.id) AS name,
  i.ts,
  i.dur,
  extract_arg(i.arg_set_id, 'debug.timing') AS timing,
  extract_arg(i.arg_set_id, 'debug.extent') AS extent,
  extract_arg(i.arg_set_id, 'debug.warmup') IS 1 AS warmup,
  coalesce(extract_arg(i.arg_set_id, 'debug.excluded'), iif(i.dur < 0, 'partial', NULL))
    AS excluded,
  extract_arg(i.arg_set_id, 'debug.drop_reason') AS drop_reason,
  i.counted,
  i.arg_set_id
FROM _tracecap_inference AS i;

CREATE OR REPLACE PERFETTO TABLE _tracecap_latency AS
SELECT
  i.run,
  count(*) AS count,
  max(i.doubt) AS doubt,
  max(i.doubt = 2) AS is_aggregate,
  max(iif(i.has_extent, extract_arg(i.arg_set_id, 'debug.extent'), NULL)) AS extent,
  sum(i.dur) AS total,
  sum(i.has_parts) AS count_with_parts,
  sum(i.has_parts * i.dur) AS total_with_parts,
  min(i.dur) AS least,
  max(i.dur) AS most,
  percentile(i.dur, 50) AS p50,
  percentile(i.dur, 95) AS p95,
  percentile(i.dur, 99) AS p99
FROM _tracecap_inference AS i
WHERE i.counted = 1
GROUP BY i.run;

-- Wall time is summed over stretches of counted inferences. A warm-up run, the tool's own set-up
-- and a gap in the recording each end a stretch; a dropped or failed frame does not.
CREATE OR REPLACE PERFETTO TABLE _tracecap_stretch AS
WITH pause AS (
  SELECT run, ts FROM tracecap_inference WHERE counted = 0 AND warmup
  UNION
  SELECT t.run, s.ts FROM slice AS s JOIN _tracecap_track AS t ON t.id = s.track_id
  WHERE s.category = 'setup'
  UNION
  SELECT t.run, s.ts FROM slice AS s JOIN _tracecap_track AS t ON t.id = s.track_id
  WHERE s.category = 'gap'
  UNION
  SELECT run, -1 FROM _tracecap_record
)
SELECT run, ts, lead(ts, 1, 9223372036854775807) OVER (PARTITION BY run ORDER BY ts) AS until
FROM pause;

CREATE OR REPLACE PERFETTO TABLE _tracecap_wall AS
SELECT
  s.run,
  sum((
    SELECT max(i.ts + i.dur) - min(i.ts)
    FROM _tracecap_inference AS i
    WHERE i.ts >= s.ts AND i.ts < s.until AND +i.run = s.run AND +i.counted
  )) AS wall
FROM _tracecap_stretch AS s
JOIN _tracecap_latency AS l ON l.run = s.run AND l.doubt = 0 AND l.extent IS NULL
GROUP BY s.run;

-- The figures of the whole run, whether it is drawn in full or only in windows.
CREATE OR REPLACE PERFETTO TABLE _tracecap_run_latency AS
SELECT
  r.run,
  coalesce(w.count, l.count) AS count,
  l.doubt,
  l.extent,
  iif(l.is_aggregate, NULL, 1) AS has_spread,
  coalesce(p.p50, l.p50) AS p50,
  coalesce(p.p95, l.p95) AS p95,
  coalesce(p.p99, l.p99) AS p99,
  coalesce(w.mean * w.scale, 1.0 * l.total / l.count) AS mean,
  coalesce(CAST(round(w.least * w.scale) AS INT), l.least) AS least,
  coalesce(CAST(round(w.most * w.scale) AS INT), l.most) AS most
FROM _tracecap_record AS r
LEFT JOIN _tracecap_latency AS l ON l.run = r.run
LEFT JOIN _tracecap_whole AS w ON w.run = r.run
LEFT JOIN _tracecap_whole_percentile AS p ON p.run = r.run;

-- Latency and frame rate: one row for each run. They cover every frame of a flight recording.
CREATE OR REPLACE PERFETTO VIEW tracecap_inference_stats (
  -- The run.
  run LONG,
  -- Inferences counted.
  count LONG,
  -- Warm-up runs.
  warmup_count LONG,
  -- Inferences excluded, dropped frames among them.
  excluded_count LONG,
  -- Frames dropped.
  dropped_count LONG,
  -- The least certain `timing` among those counted.
  timing STRING,
  -- Null if the durations are latencies; see `tracecap_inference.extent`.
  extent STRING,
  -- The median duration.
  p50_ns DOUBLE,
  -- The 95th percentile; null for an aggregate.
  p95_ns DOUBLE,
  -- The 99th percentile; null for an aggregate.
  p99_ns DOUBLE,
  -- The mean duration.
  mean_ns DOUBLE,
  -- The shortest; null for an aggregate.
  min_ns LONG,
  -- The longest; null for an aggregate.
  max_ns LONG,
  -- The median, when the clock's rate is unknown.
  p50_ticks DOUBLE,
  -- The 95th percentile, when the clock's rate is unknown.
  p95_ticks DOUBLE,
  -- The 99th percentile, when the clock's rate is unknown.
  p99_ticks DOUBLE,
  -- From first start to last end, less warm-up, set-up and gaps; null unless starts are measured.
  wall_ns LONG,
  -- `count` over `wall_ns`, a second.
  fps DOUBLE
) AS
WITH left_out AS (
  SELECT
    run,
    sum(warmup) AS warmups,
    sum(NOT warmup) AS exclusions,
    sum(excluded IS 'dropped') AS drops
  FROM tracecap_inference
  WHERE counted = 0
  GROUP BY run
),
wall AS (
  SELECT d.run, coalesce(CAST(round(w.wall * w.scale) AS INT), d.wall) AS wall
  FROM _tracecap_wall AS d
  LEFT JOIN _tracecap_whole AS w ON w.run = d.run
)
SELECT
  u.run,
  coalesce(l.count, 0) AS count,
  coalesce(a.warmups, o.warmups, 0) AS warmup_count,
  coalesce(a.exclusions, o.exclusions, 0) AS excluded_count,
  coalesce(a.drops, o.drops, 0) AS dropped_count,
  t.timing,
  l.extent,
  l.p50 * u.ns AS p50_ns,
  l.p95 * l.has_spread * u.ns AS p95_ns,
  l.p99 * l.has_spread * u.ns AS p99_ns,
  l.mean * u.ns AS mean_ns,
  l.least * l.has_spread * u.ns AS min_ns,
  l.most * l.has_spread * u.ns AS max_ns,
  l.p50 * u.ticks AS p50_ticks,
  l.p95 * l.has_spread * u.ticks AS p95_ticks,
  l.p99 * l.has_spread * u.ticks AS p99_ticks,
  w.wall * u.ns AS wall_ns,
  1e9 * l.count / (w.wall * u.ns) AS fps
FROM _tracecap_unit AS u
LEFT JOIN _tracecap_run_latency AS l ON l.run = u.run
LEFT JOIN _tracecap_whole AS a ON a.run = u.run
LEFT JOIN left_out AS o ON o.run = u.run
LEFT JOIN _tracecap_timing AS t ON t.doubt = l.doubt
LEFT JOIN wall AS w ON w.run = u.run;

-- What per-layer profiling costs: one row for each run that also timed uninstrumented inferences.
CREATE OR REPLACE PERFETTO VIEW tracecap_profiler_overhead (
  -- The run.
  run LONG,
  -- Uninstrumented runs, without their warm-up.
  uninstrumented_count LONG,
  -- Their median duration.
  uninstrumented_p50_ns DOUBLE,
  -- How much longer the median profiled inference took. Noise can make it negative.
  overhead_ns DOUBLE,
  -- The same, as a share of the uninstrumented median.
  overhead_pct DOUBLE
) AS
WITH plain AS (
  SELECT t.run, count(*) AS count, percentile(s.dur, 50) AS p50
  FROM slice AS s
  CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
  WHERE s.category = 'uninstrumented'
    AND s.dur >= 0
    AND s.arg_set_id NOT IN (SELECT arg_set_id FROM _tracecap_marks)
  GROUP BY t.run
)
SELECT
  p.run,
  p.count AS uninstrumented_count,
  p.p50 * u.ns AS uninstrumented_p50_ns,
  (l.p50 - p.p50) * u.ns AS overhead_ns,
  100 * (l.p50 - p.p50) / p.p50 AS overhead_pct
FROM plain AS p
JOIN _tracecap_unit AS u ON u.run = p.run
LEFT JOIN _tracecap_run_latency AS l ON l.run = p.run;
