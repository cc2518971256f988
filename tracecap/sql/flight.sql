-- # Flight recordings
-- A flight recording, or a bundle that was cut to size, draws only windows of its run. These views
-- and `tracecap_inference_stats` still cover every frame. All other views cover the windows alone.

-- `scale` turns the recorded durations into the trace's unit: a rate may have been given later.
CREATE OR REPLACE PERFETTO TABLE _tracecap_whole AS
SELECT
  r.run,
  r.fact_args,
  iif(
    extract_arg(r.fact_args, 'debug.facts.flight.unit') = 'ticks' AND u.time_unit = 'ns',
    1e9 / u.clock_hz,
    1
  ) AS scale,
  extract_arg(r.fact_args, 'debug.facts.flight.count') AS count,
  extract_arg(r.fact_args, 'debug.facts.flight.warmup_count') AS warmups,
  extract_arg(r.fact_args, 'debug.facts.flight.excluded_count') AS exclusions,
  extract_arg(r.fact_args, 'debug.facts.flight.dropped_count') AS drops,
  extract_arg(r.fact_args, 'debug.facts.flight.mean') AS mean,
  extract_arg(r.fact_args, 'debug.facts.flight.min') AS least,
  extract_arg(r.fact_args, 'debug.facts.flight.max') AS most,
  extract_arg(r.fact_args, 'debug.facts.flight.wall') AS wall
FROM _tracecap_record AS r
JOIN tracecap_run AS u ON u.run = r.run
WHERE extract_arg(r.fact_args, 'debug.facts.flight.count') IS NOT NULL;

-- Up to 1,000 durations, drawn at random from the whole run and in its order.
CREATE OR REPLACE PERFETTO VIEW _tracecap_whole_sample AS
SELECT run, scale, trim(extract_arg(fact_args, 'debug.facts.flight.sample'), '[]') AS durs
FROM _tracecap_whole
WHERE count > 0;

-- Bins up to 255 hold one value each. From there, each doubling has 128 bins.
CREATE OR REPLACE PERFETTO TABLE _tracecap_bin AS
WITH bin AS (
  SELECT f.run, CAST(j.key AS INT) AS number, j.value AS count
  FROM tracecap_fact AS f, json_each(iif(json_valid(f.value), f.value, '{}')) AS j
  WHERE f.key GLOB 'flight.histogram.*'
)
SELECT
  run,
  iif(number < 256, number, (128 + number % 128) << (number / 128 - 1)) AS low,
  1 << max(number / 128 - 1, 0) AS width,
  count,
  sum(count) OVER (PARTITION BY run ORDER BY number) - count AS below
FROM bin;

-- A bin's values are taken to be spread evenly over it. The two extremes are known exactly.
CREATE OR REPLACE PERFETTO TABLE _tracecap_whole_percentile AS
WITH wanted(percent) AS (VALUES (50), (95), (99)),
-- After a kill, the histogram may be a little older than the run's count.
binned AS (SELECT run, sum(count) AS count FROM _tracecap_bin GROUP BY run),
place AS (
  SELECT w.run, w.scale, w.least, w.most, b.count, percent, (b.count - 1) * percent / 100.0 AS place
  FROM _tracecap_whole AS w
  JOIN binned AS b ON b.run = w.run
  CROSS JOIN wanted
),
neighbour AS (
  SELECT *, CAST(place AS INT) AS rank, 1 - (place - CAST(place AS INT)) AS weight FROM place
  UNION ALL
  SELECT *, CAST(place AS INT) + 1, place - CAST(place AS INT) FROM place
),
part AS (
  SELECT
    n.run,
    n.percent,
    n.weight * n.scale * CASE n.rank
      WHEN 0 THEN n.least
      WHEN n.count - 1 THEN n.most
      ELSE max(n.least, min(n.most, b.low + (b.width - 1) * (n.rank - b.below + 0.5) / b.count))
    END AS value
  FROM neighbour AS n
  JOIN _tracecap_bin AS b ON b.run = n.run AND n.rank >= b.below AND n.rank < b.below + b.count
)
SELECT
  run,
  sum(iif(percent = 50, value, NULL)) AS p50,
  sum(iif(percent = 95, value, NULL)) AS p95,
  sum(iif(percent = 99, value, NULL)) AS p99
FROM part
GROUP BY run;

-- One row for each run that is drawn only in windows.
CREATE OR REPLACE PERFETTO VIEW tracecap_flight (
  -- The run.
  run LONG,
  -- `flight` for a flight recording, or `pack` if a bundle was cut to size.
  origin STRING,
  -- The windows that are drawn. Those that touch count as one.
  window_count LONG,
  -- Triggers in the whole run.
  trigger_count LONG,
  -- Triggers whose window was given up for lack of room.
  discarded_count LONG,
  -- Inferences counted in the whole run.
  count LONG,
  -- Those of them that are drawn.
  kept_count LONG,
  -- The duration above which an inference was a trigger.
  slower_than_ns LONG,
  -- Exactly how many counted inferences took longer than that.
  slow_count LONG,
  -- How much is kept on each side of a trigger.
  window_ns LONG,
  -- The longest time from one counted inference's end to the next's; null unless measured.
  longest_gap_ns LONG
) AS
SELECT
  w.run,
  extract_arg(w.fact_args, 'debug.facts.flight.origin') AS origin,
  extract_arg(w.fact_args, 'debug.facts.flight.window_count') AS window_count,
  extract_arg(w.fact_args, 'debug.facts.flight.trigger_count') AS trigger_count,
  extract_arg(w.fact_args, 'debug.facts.flight.discarded_count') AS discarded_count,
  w.count,
  coalesce(l.count, 0) AS kept_count,
  extract_arg(w.fact_args, 'debug.facts.flight.slower_than_ns') AS slower_than_ns,
  extract_arg(w.fact_args, 'debug.facts.flight.slow_count') AS slow_count,
  CAST(extract_arg(w.fact_args, 'debug.facts.flight.window_ns') * w.scale * u.ns AS INT)
    AS window_ns,
  iif(
    l.doubt = 0,
    CAST(extract_arg(w.fact_args, 'debug.facts.flight.longest_gap') * w.scale * u.ns AS INT),
    NULL
  ) AS longest_gap_ns
FROM _tracecap_whole AS w
JOIN _tracecap_unit AS u ON u.run = w.run
LEFT JOIN _tracecap_latency AS l ON l.run = w.run;

-- The durations of every counted inference of such a run, in bins less than 0.8% wide.
CREATE OR REPLACE PERFETTO VIEW tracecap_flight_histogram (
  -- The run.
  run LONG,
  -- The shortest duration that the bin holds.
  low_ns DOUBLE,
  -- The shortest that is too long for it.
  high_ns DOUBLE,
  -- Inferences in it.
  count LONG
) AS
SELECT
  b.run,
  1.0 * b.low * w.scale * u.ns AS low_ns,
  1.0 * (b.low + b.width) * w.scale * u.ns AS high_ns,
  b.count
FROM _tracecap_bin AS b
JOIN _tracecap_whole AS w ON w.run = b.run
JOIN _tracecap_unit AS u ON u.run = b.run
ORDER BY b.run, b.low;

-- Every dropped frame of such a run, by reason.
CREATE OR REPLACE PERFETTO VIEW _tracecap_whole_drop AS
SELECT f.run, j.key AS reason, j.value AS count
FROM tracecap_fact AS f, json_each(iif(json_valid(f.value), f.value, '{}')) AS j
WHERE f.key = 'flight.drops';
