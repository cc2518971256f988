-- # Layers
-- A layer either carries its `frame` or is drawn directly inside a slice that does. It counts if
-- its inference does, or if it has the argument `counted`: a source gives that to the sound layers
-- of an inference that it excluded for one bad sample.

-- Layer slices mostly share their arguments, so each set is read once.
CREATE OR REPLACE PERFETTO TABLE _tracecap_layer_args AS
SELECT
  a.arg_set_id,
  a.int_value AS layer_index,
  extract_arg(a.arg_set_id, 'debug.frame') AS frame,
  extract_arg(a.arg_set_id, 'debug.cycles') AS cycles,
  _tracecap_doubt!(a.arg_set_id) AS doubt,
  a.arg_set_id NOT IN (SELECT arg_set_id FROM _tracecap_marks WHERE left_out) AS sound,
  a.arg_set_id IN (SELECT arg_set_id FROM args WHERE key = 'debug.counted') AS vouched_for
FROM args AS a
WHERE a.key = 'debug.index';

CREATE OR REPLACE PERFETTO VIEW _tracecap_layer AS
SELECT
  t.run,
  s.id,
  s.parent_id,
  a.frame AS own_frame,
  coalesce(
    a.frame,
    (SELECT extract_arg(p.arg_set_id, 'debug.frame') FROM slice AS p WHERE p.id = s.parent_id)
  ) AS frame,
  a.layer_index,
  s.name,
  s.ts,
  s.dur,
  a.doubt,
  a.cycles,
  iif(
    a.frame IS NULL,
    (SELECT p.name FROM slice AS p WHERE p.id = s.parent_id AND +p.category = 'stage'),
    extract_arg(s.arg_set_id, 'debug.enclosing')
  ) AS stage,
  s.dur >= 0 AND a.sound AND CASE
    WHEN a.vouched_for THEN 1
    WHEN a.frame IS NULL THEN coalesce(s.parent_id, -1) NOT IN (
      SELECT id FROM _tracecap_frame WHERE counted = 0
      UNION ALL
      SELECT id FROM _tracecap_stage_row WHERE kind IS NULL
    )
    ELSE (SELECT counted FROM _tracecap_frame AS f WHERE f.frame = a.frame AND +f.run = t.run) IS 1
  END AS counted,
  s.arg_set_id
FROM slice AS s
CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
CROSS JOIN _tracecap_layer_args AS a ON a.arg_set_id = s.arg_set_id
WHERE s.category = 'layer';

CREATE OR REPLACE PERFETTO TABLE _tracecap_holder AS
SELECT id, frame, NULL AS stage FROM _tracecap_inference
UNION ALL
SELECT id, frame, name FROM _tracecap_stage
ORDER BY id;

-- For a scan of every layer. Each look-up of `stage` above takes time with the size of the trace.
CREATE OR REPLACE PERFETTO VIEW _tracecap_joined_layer AS
SELECT
  l.run,
  l.id,
  coalesce(l.own_frame, h.frame) AS frame,
  l.layer_index,
  l.name,
  l.ts,
  l.dur,
  iif(l.own_frame IS NULL, h.stage, extract_arg(l.arg_set_id, 'debug.enclosing')) AS stage,
  l.counted,
  l.arg_set_id
FROM _tracecap_layer AS l
LEFT JOIN _tracecap_holder AS h ON h.id = l.parent_id;

-- Without an index, joining the public view by frame would take quadratic time.
CREATE OR REPLACE PERFETTO TABLE _tracecap_layer_indexed AS
SELECT * FROM _tracecap_joined_layer;
CREATE OR REPLACE PERFETTO INDEX _by_frame_layer ON _tracecap_layer_indexed(frame);

-- One row for each layer slice.
CREATE OR REPLACE PERFETTO VIEW tracecap_layer (
  -- The run.
  run LONG,
  -- Its row in Perfetto's `slice` table.
  id LONG,
  -- The inference it belongs to.
  frame LONG,
  -- Its position in execution order, from 0.
  layer_index LONG,
  -- As the source names it.
  name STRING,
  -- Its operator type.
  op STRING,
  -- Its start.
  ts TIMESTAMP,
  -- Its duration.
  dur DURATION,
  -- `measured`, `placed`, `aggregate` or `estimated`.
  timing STRING,
  -- Processor cycles, where the source counts them.
  cycles DOUBLE,
  -- Multiply-accumulates, where known.
  macs LONG,
  -- The stage that it ran in.
  stage STRING,
  -- 1 if it ran inside another layer, such as a loop, whose time includes it. Else 0.
  sublayer BOOL,
  -- 1 if the metrics count it, else 0.
  counted BOOL,
  -- For `extract_arg(arg_set_id, 'debug.NAME')`.
  arg_set_id ARGSETID
) AS
SELECT
  run,
  id,
  frame,
  layer_index,
  name,
  extract_arg(arg_set_id, 'debug.op') AS op,
  ts,
  dur,
  extract_arg(arg_set_id, 'debug.timing') AS timing,
  extract_arg(arg_set_id, 'debug.cycles') AS cycles,
  extract_arg(arg_set_id, 'debug.macs') AS macs,
  stage,
  extract_arg(arg_set_id, 'debug.sublayer') IS 1 AS sublayer,
  counted,
  arg_set_id
FROM _tracecap_layer_indexed;

CREATE OR REPLACE PERFETTO TABLE _tracecap_layer_totals AS
WITH total AS MATERIALIZED (
  SELECT
    min(id) AS example,
    max(doubt) AS doubt,
    count(*) AS count,
    sum(dur) AS total,
    percentile(dur, 50) AS p50,
    percentile(dur, 95) AS p95,
    percentile(dur, 99) AS p99,
    percentile(cycles, 50) AS cycles
  FROM _tracecap_layer
  WHERE counted
  -- One integer sorts much faster than the columns that it stands for.
  GROUP BY hash(run, layer_index, coalesce(name, ''))
)
SELECT
  l.run,
  l.layer_index,
  l.name,
  t.*,
  extract_arg(l.arg_set_id, 'debug.op') AS op,
  extract_arg(l.arg_set_id, 'debug.macs') AS macs,
  l.stage,
  extract_arg(l.arg_set_id, 'debug.sublayer') IS 1 AS sublayer,
  l.ts AS first_ts,
  -- Layers that count without their inference run once in each, so their mean is the answer.
  1.0 * t.total / iif(
    EXISTS (SELECT 1 FROM _tracecap_layer_args WHERE vouched_for = 1),
    t.count,
    (SELECT count_with_parts FROM _tracecap_latency WHERE run = l.run)
  ) AS per_inference
FROM total AS t
CROSS JOIN _tracecap_layer AS l ON l.id = t.example;

-- The fact `layers.untimed` says that some layers have no slice, so no sum over slices is whole.
CREATE OR REPLACE PERFETTO TABLE _tracecap_layer_sum AS
WITH whole AS (
  SELECT run, iif(extract_arg(fact_args, 'debug.facts.layers.untimed') > 0, NULL, 1) AS known
  FROM _tracecap_record
)
SELECT
  run,
  sum(total) AS total,
  iif(count(cycles) = count(*), sum(cycles), NULL) * known AS cycles,
  sum(macs) * known AS macs
FROM _tracecap_layer_totals
JOIN whole USING (run)
WHERE NOT sublayer
GROUP BY run;

-- One row for each layer, in execution order.
CREATE OR REPLACE PERFETTO VIEW tracecap_layer_stats (
  -- The run.
  run LONG,
  -- Its position in execution order, from 0.
  layer_index LONG,
  -- As the source names it.
  name STRING,
  -- Its operator type.
  op STRING,
  -- The least certain `timing` among its slices.
  timing STRING,
  -- 1 if another layer's time includes it, else 0.
  sublayer BOOL,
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
  -- Its total as a share of all layers' total.
  share_pct DOUBLE,
  -- The median of its cycle counts.
  cycles DOUBLE,
  -- Multiply-accumulates, where known.
  macs LONG
) AS
SELECT
  l.run,
  l.layer_index,
  l.name,
  l.op,
  t.timing,
  l.sublayer,
  l.count,
  l.p50 * u.ns AS p50_ns,
  iif(t.timing = 'aggregate', NULL, l.p95) * u.ns AS p95_ns,
  iif(t.timing = 'aggregate', NULL, l.p99) * u.ns AS p99_ns,
  1.0 * l.total / l.count * u.ns AS mean_ns,
  l.total * u.ns AS total_ns,
  l.p50 * u.ticks AS p50_ticks,
  100.0 * l.total / s.total AS share_pct,
  l.cycles,
  l.macs
FROM _tracecap_layer_totals AS l
JOIN _tracecap_unit AS u ON u.run = l.run
JOIN _tracecap_timing AS t ON t.doubt = l.doubt
LEFT JOIN _tracecap_layer_sum AS s ON s.run = l.run
ORDER BY l.run, l.layer_index, +l.name;

-- Totals by operator type, costliest first. Sublayers are part of the layer that holds them.
CREATE OR REPLACE PERFETTO VIEW tracecap_operator_stats (
  -- The run.
  run LONG,
  -- The operator type; null for the layers whose type is unknown.
  op STRING,
  -- The least certain `timing` among its layers.
  timing STRING,
  -- Layers of this type.
  layer_count LONG,
  -- Their mean time in one inference.
  per_inference_ns DOUBLE,
  -- The same, when the clock's rate is unknown.
  per_inference_ticks DOUBLE,
  -- Their total as a share of all layers' total.
  share_pct DOUBLE,
  -- The sum of their median cycle counts; null if any has none.
  cycles DOUBLE
) AS
WITH by_op AS (
  SELECT
    run,
    op,
    max(doubt) AS doubt,
    count(*) AS layer_count,
    sum(total) AS total,
    sum(per_inference) AS per_inference,
    iif(count(cycles) = count(*), sum(cycles), NULL) AS cycles
  FROM _tracecap_layer_totals
  WHERE NOT sublayer
  GROUP BY run, +op
)
SELECT
  o.run,
  o.op,
  t.timing,
  o.layer_count,
  o.per_inference * u.ns AS per_inference_ns,
  o.per_inference * u.ticks AS per_inference_ticks,
  100.0 * o.total / s.total AS share_pct,
  o.cycles
FROM by_op AS o
JOIN _tracecap_unit AS u ON u.run = o.run
JOIN _tracecap_timing AS t ON t.doubt = o.doubt
JOIN _tracecap_layer_sum AS s ON s.run = o.run
ORDER BY o.run, o.total DESC, o.op;

-- The slices that can carry a layer's numbers.
CREATE OR REPLACE PERFETTO VIEW _tracecap_bearer AS
SELECT run, frame, layer_index, name, counted, arg_set_id FROM _tracecap_layer
UNION ALL
SELECT t.run, a.frame, a.layer_index, s.name, a.sound, s.arg_set_id
FROM slice AS s
CROSS JOIN _tracecap_track AS t ON t.id = s.track_id
CROSS JOIN _tracecap_layer_args AS a ON a.arg_set_id = s.arg_set_id
WHERE s.category = 'layer_values';

-- Every number that a source attached to a layer, such as PMU counts. It includes the passes
-- that counted events but no time, which have no layer slices.
CREATE OR REPLACE PERFETTO VIEW tracecap_layer_value (
  -- The run.
  run LONG,
  -- The execution that it was counted in.
  frame LONG,
  -- The layer's position in execution order.
  layer_index LONG,
  -- The layer's name.
  name STRING,
  -- What was counted.
  key STRING,
  -- The count.
  value DOUBLE,
  -- 1 if the metrics count it, else 0.
  counted BOOL
) AS
SELECT
  b.run,
  b.frame,
  b.layer_index,
  b.name,
  substr(a.key, length('debug.') + 1) AS key,
  coalesce(a.int_value, a.real_value) AS value,
  b.counted
FROM _tracecap_bearer AS b
CROSS JOIN args AS a ON a.arg_set_id = b.arg_set_id
WHERE +a.value_type IN ('int', 'real')
  AND +a.key NOT IN (
    'debug.index', 'debug.frame', 'debug.sublayer', 'debug.samples', 'debug.counted',
    'debug.macs', 'debug.ops', 'debug.parameters'
  );
