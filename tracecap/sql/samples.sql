-- # Samples
-- `tracecap diff` judges noise on the counted durations in `tracecap_inference`, `tracecap_stage`,
-- `tracecap_layer` and `tracecap_unattributed`. This topic has no public view of its own.

-- A series is one row, with its numbers as two lists, which leaves the engine far sooner than a
-- row for each. A slice outside any inference stands for a frame of its own.
CREATE OR REPLACE PERFETTO VIEW _tracecap_inference_series AS
SELECT run, group_concat(ts) AS starts, group_concat(dur) AS durs
FROM tracecap_inference
WHERE counted
GROUP BY run;

CREATE OR REPLACE PERFETTO VIEW _tracecap_stage_series AS
SELECT run, name, group_concat(coalesce(frame, -1 - id)) AS frames, group_concat(dur) AS durs
FROM _tracecap_stage
WHERE counted
GROUP BY hash(run, coalesce(name, ''));

CREATE OR REPLACE PERFETTO VIEW _tracecap_layer_series AS
SELECT
  run,
  layer_index,
  name,
  group_concat(coalesce(frame, -1 - id)) AS frames,
  group_concat(dur) AS durs
FROM _tracecap_joined_layer
WHERE counted
GROUP BY hash(run, layer_index, coalesce(name, ''));

CREATE OR REPLACE PERFETTO VIEW _tracecap_unattributed_series AS
SELECT run, group_concat(frame) AS frames, group_concat(dur) AS durs
FROM tracecap_unattributed
WHERE counted AND dur IS NOT NULL
GROUP BY run;

-- When each stage and layer starts in the inference whose duration is nearest the median.
CREATE OR REPLACE PERFETTO VIEW _tracecap_typical_start AS
WITH typical AS MATERIALIZED (
  SELECT i.run, i.frame, i.ts, min(abs(i.dur - l.p50))
  FROM tracecap_inference AS i
  JOIN _tracecap_latency AS l ON l.run = i.run
  WHERE i.counted
  GROUP BY i.run
)
SELECT t.run, NULL AS layer_index, s.name, min(s.ts) - t.ts AS start
FROM _tracecap_stage AS s
CROSS JOIN typical AS t ON t.run = s.run AND t.frame = s.frame
GROUP BY t.run, +s.name
UNION ALL
SELECT t.run, l.layer_index, l.name, min(l.ts) - t.ts
FROM _tracecap_joined_layer AS l
CROSS JOIN typical AS t ON t.run = l.run AND t.frame = l.frame
WHERE l.counted
GROUP BY t.run, l.layer_index, +l.name;
