-- # NPU utilisation

-- One row for each run that has `npu.compute` stages.
CREATE OR REPLACE PERFETTO VIEW tracecap_npu_utilization (
  -- The run.
  run LONG,
  -- What `npu.compute` is a share of: `wall` time if frames were in flight together, else its
  -- enclosing `stage`, else the `inference`.
  basis STRING,
  -- The total of `npu.compute` as a share of that.
  utilization_pct DOUBLE
) AS
WITH compute AS MATERIALIZED (
  SELECT
    c.run,
    c.total,
    (SELECT e.total FROM _tracecap_stage_totals AS e WHERE e.run = c.run AND e.name = c.enclosing)
      AS enclosing_total,
    EXISTS (
      SELECT 1
      FROM (
        SELECT ts, lag(ts + dur) OVER (ORDER BY ts) AS previous_end
        FROM _tracecap_inference
        WHERE run = c.run AND counted = 1
      )
      WHERE ts < previous_end
    ) AS pipelined
  FROM _tracecap_stage_totals AS c
  WHERE c.name = 'npu.compute'
)
SELECT
  c.run,
  CASE
    WHEN c.pipelined THEN 'wall'
    WHEN c.enclosing_total IS NOT NULL THEN 'stage'
    ELSE 'inference'
  END AS basis,
  100.0 * c.total / iif(c.pipelined, w.wall, coalesce(c.enclosing_total, l.total))
    AS utilization_pct
FROM compute AS c
LEFT JOIN _tracecap_latency AS l ON l.run = c.run
LEFT JOIN _tracecap_wall AS w ON w.run = c.run;
