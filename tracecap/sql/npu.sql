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
      FROM _tracecap_inference AS a
      WHERE a.run = c.run
        AND a.counted = 1
        AND EXISTS (
          SELECT 1
          FROM _tracecap_inference AS b
          WHERE b.ts >= a.ts AND b.ts < a.ts + a.dur AND +b.id != a.id AND +b.run = a.run
            AND +b.counted
        )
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
  100.0 * c.total / iif(
    c.pipelined,
    1.0 * w.wall * l.count_with_parts / l.count,
    coalesce(c.enclosing_total, l.total_with_parts)
  ) AS utilization_pct
FROM compute AS c
LEFT JOIN _tracecap_latency AS l ON l.run = c.run
LEFT JOIN _tracecap_wall AS w ON w.run = c.run;
