-- # Unattributed time
-- The time inside an inference that no stage or layer accounts for. Parts that run at the same
-- time count once, and only as far as they lie inside the inference.

-- Parts that are not drawn inside their inference. They may overlap each other.
CREATE OR REPLACE PERFETTO TABLE _tracecap_loose_part AS
SELECT inference_id, ts, dur
FROM _tracecap_stage
WHERE in_inference = 0 AND enclosing IS NULL AND inference_id IS NOT NULL
UNION ALL
SELECT f.id, s.ts, s.dur
FROM slice AS s
CROSS JOIN _tracecap_layer_args AS a ON a.arg_set_id = s.arg_set_id
CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
CROSS JOIN _tracecap_frame AS f ON f.frame = a.frame AND +f.run = t.run
WHERE EXISTS (SELECT 1 FROM _tracecap_layer_args WHERE frame IS NOT NULL)
  AND s.category = 'layer'
  AND extract_arg(s.arg_set_id, 'debug.enclosing') IS NULL
  AND extract_arg(s.arg_set_id, 'debug.sublayer') IS NULL;

CREATE OR REPLACE PERFETTO TABLE _tracecap_loose_cover AS
WITH part AS (
  SELECT inference_id, ts, dur FROM _tracecap_loose_part
  UNION ALL
  SELECT s.parent_id, s.ts, s.dur
  FROM (SELECT DISTINCT inference_id FROM _tracecap_loose_part) AS p
  CROSS JOIN slice AS s ON s.parent_id = p.inference_id
  WHERE +s.category IN ('stage', 'layer')
),
swept AS (
  SELECT
    inference_id,
    ts,
    ts + dur AS until,
    max(ts + dur) OVER (
      PARTITION BY inference_id ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS covered_until
  FROM part
)
SELECT
  p.inference_id,
  sum(max(0, min(p.until, i.ts + i.dur) - max(p.ts, i.ts, coalesce(p.covered_until, 0)))) AS covered
FROM swept AS p
CROSS JOIN slice AS i ON i.id = p.inference_id
GROUP BY p.inference_id;

CREATE OR REPLACE PERFETTO TABLE _tracecap_unattributed AS
SELECT
  i.run,
  i.frame,
  i.counted,
  i.dur AS whole,
  CASE
    WHEN i.extent IS NOT NULL OR m.parts_unsound OR i.dur < 0 THEN NULL
    WHEN c.covered IS NOT NULL THEN i.dur - c.covered
    -- Slices drawn side by side inside one parent cannot overlap, so their sum will do.
    ELSE i.dur - (
      SELECT coalesce(sum(s.dur), 0)
      FROM slice AS s
      WHERE s.parent_id = i.id AND +s.category IN ('stage', 'layer')
    )
  END AS dur
FROM _tracecap_inference AS i
LEFT JOIN _tracecap_loose_cover AS c ON c.inference_id = i.id
LEFT JOIN _tracecap_marks AS m ON m.arg_set_id = i.arg_set_id;

-- One row for each inference.
CREATE OR REPLACE PERFETTO VIEW tracecap_unattributed (
  -- The run.
  run LONG,
  -- The inference.
  frame LONG,
  -- Its unattributed time. Null if the source timed only layers, if its layers were lost, or if
  -- its parts overrun it by more than the source's rounding.
  dur DURATION,
  -- 1 if the metrics count it, else 0.
  counted BOOL
) AS
SELECT run, frame, dur, counted FROM _tracecap_unattributed;

CREATE OR REPLACE PERFETTO TABLE _tracecap_unattributed_totals AS
SELECT run, percentile(dur, 50) AS p50, avg(dur) AS mean, 100.0 * sum(dur) / sum(whole) AS share_pct
FROM _tracecap_unattributed
WHERE counted = 1 AND dur IS NOT NULL
GROUP BY run;

-- Where an inference's time goes: its stages, its layers together, and the rest. Means are used,
-- because they add up.
CREATE OR REPLACE PERFETTO VIEW tracecap_breakdown (
  -- The run.
  run LONG,
  -- `stage`, `layers` or `unattributed`.
  kind STRING,
  -- The stage's name, or else the kind.
  name STRING,
  -- The stage that this is a part of.
  enclosing STRING,
  -- The least certain `timing` among its slices; null for unattributed time.
  timing STRING,
  -- Its mean time in one inference.
  mean_ns DOUBLE,
  -- The same, when the clock's rate is unknown.
  mean_ticks DOUBLE,
  -- Its share of the inferences' time.
  share_pct DOUBLE
) AS
WITH part AS (
  SELECT run, 'stage' AS kind, name, enclosing, doubt, total, first_ts
  FROM _tracecap_stage_totals
  WHERE in_frames = count
  UNION ALL
  SELECT l.run, 'layers', 'layers', l.stage, max(l.doubt), sum(l.total), min(s.ts)
  FROM _tracecap_layer_totals AS l
  CROSS JOIN slice AS s ON s.id = l.example
  WHERE NOT l.sublayer
  GROUP BY l.run, l.stage
),
timed AS (
  SELECT
    p.run,
    p.kind,
    p.name,
    p.enclosing,
    t.timing,
    1.0 * p.total / l.count AS mean,
    100.0 * p.total / l.total AS share_pct,
    p.first_ts
  FROM part AS p
  JOIN _tracecap_latency AS l ON l.run = p.run
  JOIN _tracecap_timing AS t ON t.doubt = p.doubt
  UNION ALL
  SELECT run, 'unattributed', 'unattributed', NULL, NULL, mean, share_pct, NULL
  FROM _tracecap_unattributed_totals
)
SELECT
  t.run,
  t.kind,
  t.name,
  t.enclosing,
  t.timing,
  t.mean * u.ns AS mean_ns,
  t.mean * u.ticks AS mean_ticks,
  t.share_pct
FROM timed AS t
JOIN _tracecap_unit AS u ON u.run = t.run
ORDER BY t.run, t.first_ts NULLS LAST, t.mean DESC;
