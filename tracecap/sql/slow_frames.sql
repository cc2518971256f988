-- # Slow frames
-- A frame stands out if it is far beyond the run's own spread, and half as long again as the
-- median. Slow frames that overlap are one episode, and only the ten worst episodes are examined.

-- A few slow frames move the 95th percentile of a short run, but not its quartile. On a host,
-- the scheduler or Python's 5 ms thread switch can delay anything, so 6 ms is no news there. A
-- frame that misses the deadline, or triggered a flight recording, need only be beyond the spread.
CREATE OR REPLACE PERFETTO TABLE _tracecap_fence AS
WITH spread AS MATERIALIZED (
  SELECT
    s.run,
    coalesce(s.p50_ns, s.p50_ticks) AS p50,
    coalesce(s.p95_ns, s.p95_ticks) AS p95,
    (SELECT percentile(dur, 75) FROM _tracecap_inference WHERE +run = s.run AND +counted) AS p75,
    iif(extract_arg(r.fact_args, 'debug.facts.clock.name') = 'host', 6e6, 0) AS jitter,
    min(
      (SELECT iif(ns > s.p50_ns, ns, 9e18) FROM _tracecap_deadline),
      iif(f.slower_than_ns > s.p50_ns, f.slower_than_ns, 9e18)
    ) AS deadline
  FROM tracecap_inference_stats AS s
  JOIN _tracecap_record AS r ON r.run = s.run
  LEFT JOIN tracecap_flight AS f ON f.run = s.run
  WHERE s.count >= 5 AND coalesce(s.p95_ns, s.p95_ticks) IS NOT NULL
)
SELECT
  run,
  p50,
  max(
    p50 + min(5 * (p95 - p50), 20 * max(p75 - p50, 0)),
    min(max(1.5 * p50, p50 + jitter), max(deadline, 1.05 * p50))
  ) AS fence
FROM spread;

-- In a queue, the frame at fault comes early in its episode, and may not be the slowest.
CREATE OR REPLACE PERFETTO TABLE _tracecap_suspect AS
WITH slow AS (
  SELECT
    i.run, i.id, i.frame, i.ts, i.dur, f.p50,
    i.ts >= coalesce(max(i.ts + i.dur) OVER (
      PARTITION BY i.run ORDER BY i.ts, i.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), 0) AS begins
  FROM _tracecap_fence AS f
  CROSS JOIN _tracecap_inference AS i ON i.dur > f.fence AND +i.run = f.run AND +i.counted
),
grouped AS (
  SELECT *, sum(begins) OVER (ORDER BY run, ts, id) AS episode FROM slow
),
placed AS (
  SELECT
    *,
    row_number() OVER (PARTITION BY episode ORDER BY ts, id) AS by_start,
    row_number() OVER (PARTITION BY episode ORDER BY dur DESC, id) AS by_length,
    max(dur) OVER (PARTITION BY episode) AS worst,
    count(*) OVER (PARTITION BY episode) AS episode_frames
  FROM grouped
),
ranked AS (
  SELECT *, dense_rank() OVER (PARTITION BY run ORDER BY worst DESC, episode) AS place
  FROM placed
  WHERE by_start <= 8 OR by_length = 1
)
SELECT run, id, frame, ts, dur, p50, episode, episode_frames, by_length = 1 AS is_worst
FROM ranked
WHERE place <= 10;

-- Time only narrows the search: a part belongs to the frame that it names. An estimated part is a
-- share of its parent and grows with it, so it can tell nothing.
CREATE OR REPLACE PERFETTO TABLE _tracecap_suspect_part AS
WITH part AS (
  SELECT f.id AS inference, f.run, s.id, -1 AS layer_index, s.name, s.dur, s.arg_set_id
  FROM _tracecap_suspect AS f
  CROSS JOIN _tracecap_stage AS s ON s.ts >= f.ts AND s.ts <= f.ts + f.dur
  WHERE +s.frame = f.frame AND +s.run = f.run AND +s.doubt < 2 AND s.counted
  UNION ALL
  SELECT f.id, f.run, l.id, l.layer_index, l.name, l.dur, l.arg_set_id
  FROM _tracecap_suspect AS f
  CROSS JOIN _tracecap_layer AS l ON l.ts >= f.ts AND l.ts <= f.ts + f.dur
  WHERE +l.doubt < 2 AND l.frame = f.frame AND +l.run = f.run AND l.counted
)
SELECT
  inference,
  run,
  layer_index,
  name,
  sum(dur) AS dur,
  max(coalesce(extract_arg(arg_set_id, 'debug.enclosing'), (
    SELECT p.name FROM slice AS s CROSS JOIN slice AS p ON p.id = s.parent_id
    WHERE s.id = part.id AND +p.category IN ('stage', 'layer')
  ))) AS enclosing,
  sum(extract_arg(arg_set_id, 'debug.cpu_ns')) AS cpu_ns,
  sum(extract_arg(arg_set_id, 'debug.retries')) AS retries
FROM part
GROUP BY inference, layer_index, name;

-- A part that most frames lack is all growth, and one that runs several times is summed.
CREATE OR REPLACE PERFETTO TABLE _tracecap_growth AS
WITH usual AS MATERIALIZED (
  SELECT run, -1 AS layer_index, name, in_frames AS count, total, p50 FROM _tracecap_stage_totals
  UNION ALL
  SELECT run, layer_index, name, count, total, p50 FROM _tracecap_layer_totals
)
SELECT
  p.*,
  p.dur - CASE
    WHEN u.count <= 0.5 * l.count_with_parts THEN 0
    WHEN u.count < 1.5 * l.count_with_parts THEN u.p50
    ELSE 1.0 * (u.total - p.dur) / max(l.count_with_parts - 1, 1)
  END AS growth
FROM _tracecap_suspect_part AS p
JOIN usual AS u ON u.run = p.run AND u.layer_index = p.layer_index AND u.name = p.name
JOIN _tracecap_latency AS l ON l.run = p.run;

-- A part gives way to one inside it that has half of the largest growth. If the parts hold under
-- a quarter of the delay, the frame waited between them, and none is to blame.
CREATE OR REPLACE PERFETTO TABLE _tracecap_culprit AS
WITH whole AS (
  SELECT inference, max(growth) AS most, total(iif(enclosing IS NULL, growth, 0)) AS together
  FROM _tracecap_growth
  GROUP BY inference
),
large AS MATERIALIZED (
  SELECT g.*
  FROM whole AS w
  CROSS JOIN _tracecap_suspect AS f ON f.id = w.inference
  CROSS JOIN _tracecap_growth AS g ON g.inference = w.inference
  WHERE g.growth >= w.most / 2.0 AND max(w.most, w.together) >= (f.dur - f.p50) / 4
)
SELECT inference, name, layer_index, dur, cpu_ns, max(growth) AS growth
FROM large
WHERE (inference, name) NOT IN (
  SELECT inference, enclosing FROM large WHERE enclosing != name
)
GROUP BY inference;

CREATE OR REPLACE PERFETTO TABLE _tracecap_slow AS
SELECT * FROM _tracecap_suspect WHERE is_worst OR id IN (SELECT inference FROM _tracecap_culprit);

-- The frames that stand out, slowest first: each episode's slowest, and those with a culprit.
CREATE OR REPLACE PERFETTO VIEW tracecap_slow_frame (
  -- The run.
  run LONG,
  -- The frame.
  frame LONG,
  -- Its start.
  ts TIMESTAMP,
  -- Its duration.
  dur_ns LONG,
  -- The same, when the clock's rate is unknown.
  dur_ticks LONG,
  -- Its duration over the median.
  times_typical DOUBLE,
  -- The innermost stage or layer that grew most against a typical frame; null if the time went
  -- outside them all, as in a queue.
  culprit STRING,
  -- The culprit's position, if it is a layer.
  culprit_index LONG,
  -- How long the culprit took in this frame.
  culprit_ns LONG,
  -- The CPU time of the culprit's thread, where it was recorded.
  culprit_cpu_ns LONG,
  -- How much longer the culprit took than in a typical frame.
  growth_ns DOUBLE,
  -- The same, when the clock's rate is unknown.
  growth_ticks DOUBLE,
  -- The slow frames in its episode, itself included.
  episode_frames LONG
) AS
SELECT
  f.run,
  f.frame,
  f.ts,
  f.dur * u.ns AS dur_ns,
  f.dur * u.ticks AS dur_ticks,
  f.dur / f.p50 AS times_typical,
  c.name AS culprit,
  nullif(c.layer_index, -1) AS culprit_index,
  c.dur * u.ns AS culprit_ns,
  c.cpu_ns AS culprit_cpu_ns,
  1.0 * c.growth * u.ns AS growth_ns,
  1.0 * c.growth * u.ticks AS growth_ticks,
  f.episode_frames
FROM _tracecap_slow AS f
JOIN _tracecap_unit AS u ON u.run = f.run
LEFT JOIN _tracecap_culprit AS c ON c.inference = f.id
ORDER BY f.run, f.dur DESC, f.frame;
