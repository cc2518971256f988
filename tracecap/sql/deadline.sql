-- # Deadlines

-- `summary --deadline` puts its own value here.
CREATE OR REPLACE PERFETTO TABLE _tracecap_deadline AS
SELECT 0 AS ns;

-- An aggregate hides its single inferences, and ticks cannot be held to a time. A flight recording
-- may lack frames that missed, and then the bin that holds the deadline is split in proportion.
CREATE OR REPLACE PERFETTO VIEW _tracecap_misses AS
WITH found AS MATERIALIZED (
  SELECT
    s.run,
    d.ns,
    CASE
      WHEN s.max_ns IS NULL THEN NULL
      WHEN s.max_ns <= d.ns THEN 0
      WHEN f.slower_than_ns = d.ns THEN f.slow_count
      WHEN f.run IS NULL OR (f.slower_than_ns < d.ns AND f.slow_count = (
        SELECT count(*) FROM _tracecap_inference
        WHERE dur > f.slower_than_ns AND +run = s.run AND +counted
      ))
      THEN (SELECT count(*) FROM _tracecap_inference WHERE dur > d.ns AND +run = s.run AND +counted)
    END AS exact,
    h.binned,
    h.split
  FROM tracecap_inference_stats AS s
  CROSS JOIN _tracecap_deadline AS d
  LEFT JOIN tracecap_flight AS f ON f.run = s.run
  LEFT JOIN (
    SELECT
      run,
      sum(count * max(0, min(1, (high_ns - 1 - ns) / (high_ns - low_ns)))) AS binned,
      max(low_ns <= ns AND ns < high_ns - 1) AS split
    FROM tracecap_flight_histogram, _tracecap_deadline
    GROUP BY run
  ) AS h ON h.run = s.run
  WHERE d.ns > 0
)
SELECT
  run,
  ns AS limit_ns,
  coalesce(exact, max(CAST(round(binned) AS INT), 1)) AS misses,
  exact IS NULL AND split IS 1 AS estimated
FROM found;

-- Dropped frames by reason, commonest first. In a flight recording, those of the whole run.
CREATE OR REPLACE PERFETTO VIEW tracecap_drop_stats (
  -- The run.
  run LONG,
  -- The reason given for dropping them. A flight recording keeps 24, and calls the rest `other`.
  reason STRING,
  -- Frames dropped.
  count LONG
) AS
SELECT run, coalesce(drop_reason, 'unspecified') AS reason, count(*) AS count
FROM tracecap_inference
WHERE counted = 0 AND excluded = 'dropped'
  AND run NOT IN (SELECT run FROM _tracecap_whole)
GROUP BY run, reason
UNION ALL
SELECT run, reason, count FROM _tracecap_whole_drop
ORDER BY run, count DESC, reason;

-- The longest wait from one counted result to the next. It never spans a warm-up run, set-up or
-- time that was not recorded. A run has no row unless its starts are measured.
CREATE OR REPLACE PERFETTO VIEW tracecap_longest_gap (
  -- The run.
  run LONG,
  -- The wait.
  gap_ns LONG,
  -- The frame whose result ended it; null in a flight recording, where the wait is the whole run's.
  frame LONG
) AS
WITH wait AS (
  SELECT
    s.run,
    i.frame,
    i.ts + i.dur - lag(i.ts + i.dur) OVER (PARTITION BY s.run, s.ts ORDER BY i.ts + i.dur) AS gap
  FROM _tracecap_stretch AS s
  CROSS JOIN _tracecap_latency AS l ON l.run = s.run AND l.doubt = 0 AND l.extent IS NULL
  CROSS JOIN _tracecap_inference AS i
    ON i.ts >= s.ts AND i.ts < s.until AND +i.run = s.run AND +i.counted
),
longest AS (
  SELECT run, max(gap) AS gap, frame FROM wait WHERE gap IS NOT NULL GROUP BY run
)
SELECT g.run, g.gap AS gap_ns, g.frame
FROM longest AS g
JOIN _tracecap_unit AS u ON u.run = g.run AND u.ns
WHERE g.run NOT IN (SELECT run FROM _tracecap_whole)
UNION ALL
SELECT run, longest_gap_ns, NULL FROM tracecap_flight WHERE longest_gap_ns IS NOT NULL;
