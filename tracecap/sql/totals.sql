-- # Totals

-- The figures that a run has only one of.
CREATE OR REPLACE PERFETTO VIEW tracecap_totals (
  -- The run.
  run LONG,
  -- The median unattributed time of an inference.
  unattributed_ns DOUBLE,
  -- The same, when the clock's rate is unknown.
  unattributed_ticks DOUBLE,
  -- The sum of the layers' median cycle counts; null if any layer has none.
  cycles_total DOUBLE,
  -- The cycles of one inference without per-layer instrumentation: the fact `cycles.clean`.
  cycles_clean DOUBLE,
  -- The fact `model.macs`, or else the sum over the layers that state theirs.
  model_macs LONG,
  -- The fact `model.ops`.
  model_ops LONG,
  -- The fact `model.parameters`.
  model_parameters LONG,
  -- The fact `model.size_bytes`.
  model_size_bytes LONG,
  -- The fact `memory.arena_used_bytes`, or else the highest sample of the counter `arena used`.
  memory_arena_used_bytes LONG,
  -- The fact `memory.arena_size_bytes`.
  memory_arena_size_bytes LONG,
  -- The fact `memory.peak_bytes`, or else the highest sample of the counter `memory peak` or,
  -- failing that, `host.rss`.
  memory_peak_bytes LONG,
  -- The fact `binary.text`, in bytes.
  binary_text LONG,
  -- The fact `binary.data`.
  binary_data LONG,
  -- The fact `binary.bss`.
  binary_bss LONG,
  -- The fact `binary.reserved`.
  binary_reserved LONG,
  -- The fact `binary.total`.
  binary_total LONG
) AS
WITH highest AS MATERIALIZED (
  SELECT run, name, CAST(max AS INT) AS bytes FROM tracecap_counter_stats
)
SELECT
  r.run,
  n.p50 * u.ns AS unattributed_ns,
  n.p50 * u.ticks AS unattributed_ticks,
  l.cycles AS cycles_total,
  extract_arg(r.fact_args, 'debug.facts.cycles.clean') AS cycles_clean,
  coalesce(extract_arg(r.fact_args, 'debug.facts.model.macs'), l.macs) AS model_macs,
  extract_arg(r.fact_args, 'debug.facts.model.ops') AS model_ops,
  extract_arg(r.fact_args, 'debug.facts.model.parameters') AS model_parameters,
  extract_arg(r.fact_args, 'debug.facts.model.size_bytes') AS model_size_bytes,
  coalesce(
    extract_arg(r.fact_args, 'debug.facts.memory.arena_used_bytes'),
    (SELECT bytes FROM highest WHERE run = r.run AND name = 'arena used')
  ) AS memory_arena_used_bytes,
  extract_arg(r.fact_args, 'debug.facts.memory.arena_size_bytes') AS memory_arena_size_bytes,
  coalesce(
    extract_arg(r.fact_args, 'debug.facts.memory.peak_bytes'),
    (SELECT bytes FROM highest WHERE run = r.run AND name = 'memory peak'),
    (SELECT bytes FROM highest WHERE run = r.run AND name = 'host.rss')
  ) AS memory_peak_bytes,
  extract_arg(r.fact_args, 'debug.facts.binary.text') AS binary_text,
  extract_arg(r.fact_args, 'debug.facts.binary.data') AS binary_data,
  extract_arg(r.fact_args, 'debug.facts.binary.bss') AS binary_bss,
  extract_arg(r.fact_args, 'debug.facts.binary.reserved') AS binary_reserved,
  extract_arg(r.fact_args, 'debug.facts.binary.total') AS binary_total
FROM _tracecap_record AS r
JOIN _tracecap_unit AS u ON u.run = r.run
LEFT JOIN _tracecap_unattributed_totals AS n ON n.run = r.run
LEFT JOIN _tracecap_layer_sum AS l ON l.run = r.run;
