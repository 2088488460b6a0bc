// The blocks of JSON that page.c writes, as far as the scripts read them. Times are nanoseconds.

type Stalls = Record<string, number>;
type Maybe = number | null;

// A column of the table of kernels, from report/views/columns.c. `key` is in a kernel, or in its figures.
interface ReportColumn {
  key: string; title: string; hint: string | null; is_figure: boolean; is_percentile: boolean;
  unit: "count" | "ns" | "share" | "percent" | "whole" | "real";
}

// The report: that of `zeprof report --format json`, as page_report.c trims it.

interface Place { file: string | null; line: Maybe; function: string | null }

interface Finding {
  rule: string; confidence: "certain" | "likely"; evidence: string; advice: string | null;
  kernel: string | null; place: Place | null; gain_ns: Maybe;
}

interface Figure { value: number; estimated: boolean }
interface Spread { ranks: number; min: number; median: number; max: number; max_rank: number }
interface Histogram { edges_ns: number[]; counts: number[] }
interface Shape {
  groups: number[] | null; group_size: number[] | null; launches: number; total_ns: Maybe; kokkos_label?: string;
}

interface Variant {
  id: string; simd: Maybe; registers: Maybe; slm_bytes: Maybe; spill_bytes: Maybe; total_ns: Maybe; shapes: Shape[];
}

interface Kernel {
  id: string; label: string; name: string; place: Place | null; place_is: "body" | "launch" | null;
  launches: number; timed: number; unfinished: number; share: Maybe;
  total_ns: Maybe; timed_ns: Maybe; mean_ns: Maybe; min_ns: Maybe; max_ns: Maybe; p50_ns: Maybe;
  figures: Record<string, Figure>;
  findings: Finding[];
  // Only the heaviest kernels have the rest.
  energy_j?: Maybe;
  histogram?: Histogram;
  variants?: Variant[];
  omitted_parts?: number;
  metrics?: Record<string, { value: Maybe; unit: string; source: string; samples: number; coverage: Maybe }>;
  missing_figures?: string | null;
  stalls?: Stalls;
  rank_total_ns?: Spread;
  slowest_rank?: number;
  limits?: {
    theoretical_occupancy_percent?: number; memory_peak_percent?: number; peak_memory_gbps?: number;
    peak_fp32_gflops?: number;
    roofline?: { pipe: string; gflops?: number; flop_per_byte?: number; peak_gflops?: number };
  };
}

interface Usage {
  wall_ns: Maybe; gpu_busy_ns: Maybe; gpu_span_ns: Maybe; estimated: boolean; filtered: boolean; launches: number;
  kernel_ns: Maybe; transfer_ns: Maybe; compile_ns: Maybe; allocate_ns: Maybe; wait_ns: Maybe; paused_ns: Maybe;
  idle_ns: Record<string, number> | null;
}

interface Process extends Usage {
  pid: Maybe; host: string; rank: Maybe; command: string; finished: boolean; signal: Maybe; imported: boolean;
}

interface Job {
  ranks: number; gpu_busy_ns: Spread | null; wait_ns: Spread | null;
  missing: number[]; empty: number[]; killed: number[];
}

/** Which rank holds the others up: see report/diagnosis/balance.h. */
interface Lag {
  cause: "none" | "gpu_work" | "compiling" | "allocating" | "host_code";
  rank: number; typical_ns: number; excess_ns: number; kernel?: string; kernel_excess_ns: number;
}

/** What the host was doing while the GPU was idle. Host code lies between `place` and `until`. */
interface IdleCause { cause: string | null; call: string | null; place: Place | null; until: Place | null }
interface IdleSite extends IdleCause { count: number; idle_ns: number; asleep_ns: Maybe }
interface Gap extends IdleCause { start_ns: number; duration_ns: number; pid: Maybe; rank: Maybe; asleep: boolean }

interface Steps {
  source: string; count: number; warm_up: number; first: number; launches: number;
  mean_ns: number; p50_ns: number; p99_ns: number;
  slowest: { index: number; start_ns: number; duration_ns: number; rank: Maybe; why: string | null; stands_out: boolean };
  typical: {
    busy_ns: Maybe; idle_ns: Record<string, number> | null;
    kernels: { id: string; label: string; launches: number; time_ns: number }[];
  };
  steady_from_ns: number; steady_to_ns: number; start_up_ns: number; start_up_dominates: boolean;
  processes: number; least_count: number; most_count: number;
}

interface RunReport {
  summary: Usage & { energy_j: Maybe; power_w: Maybe };
  ranked_findings: Finding[];
  processes: Process[];
  job?: Job;
  steps: Steps | null;
  idle_sites?: IdleSite[];
  longest_gaps?: Gap[];
  lag: Lag | null;
  devices: {
    name: string; uuid: string; host: string; tile: Maybe; pci_address: string | null; driver_version: string | null;
    commands: number; xves: Maybe; max_clock_mhz: Maybe; memory_bytes: Maybe; busy_ns: Maybe;
  }[];
  kernels: Kernel[];
  transfers: {
    kind: string; pageable: boolean; count: number; bytes: Maybe; total_ns: Maybe; timed_ns: Maybe; mean_ns: Maybe;
    gbps: Maybe;
  }[];
  ranges: { path: string; count: number; host_ns: Maybe; host_self_ns: Maybe; gpu_ns: number; gpu_self_ns: number }[];
  api: { name: string; count: number; total_ns: number; p50_ns: Maybe; p99_ns: Maybe; errors: Record<string, number> }[];
  memory: {
    kinds?: { kind: string; allocations: number; allocated_bytes: number; peak_bytes: number; unfreed_bytes: number }[];
  };
  telemetry: {
    device: string; name: string; unit: string; min?: Maybe; mean?: Maybe; max?: Maybe; total?: Maybe;
    covered_ns: number; throttled_ns?: number; reasons?: string[];
  }[];
  losses: { text: string }[];
  warnings: string[];
  notes: string[];
  /** How many items were cut from the list of each name. */
  omitted: Record<string, number | undefined>;
}

interface About {
  version: string; trace: string; trace_argument: string; start_ms: number; end_ns: number; merged: boolean;
  /** `options` has the patterns as they are typed in a shell, each after a space. */
  selection: { options: string; patterns: boolean; steps: boolean; from_ns: Maybe; to_ns: Maybe };
  measured: string; source_files: string[];
}

/** A source line, or with `offset` an instruction. `file` is an index into the listing's files. */
interface ListingRow {
  text: string | null; stalls?: Stalls; file?: number; line?: number; offset?: number; waits_for?: number;
  instructions?: number; live?: number;
}

/** Something that can be shown in a listing: an instruction, its line, or both. */
interface CodeSpot { offset?: Maybe; place: Place | null }

interface Cause extends CodeSpot {
  description: string; samples: number; after: Place | null; chain: (CodeSpot & { description: string })[];
}

interface CodeTotals { instructions: number; mix: Record<string, number>; peak_live_registers: number }

/** That of `zeprof code --format json`, as page_code.c trims it. */
interface Code extends CodeTotals {
  registers: Maybe; peak_offset: number; peak_place: Place | null; findings: Finding[]; omitted: number;
  loops: (CodeTotals & { place: Place | null; first_offset: number; last_line: Maybe; depth: number })[];
  functions: (CodeTotals & { place: Place | null; first_offset: number; name: string | null })[];
  messages: (CodeSpot & { description: string; count: number; loop_depth: number })[];
  spills: (CodeSpot & { stores: number; loads: number; loop_depth: number })[];
}

interface Listing {
  kernel: string; variant: string; samples: number; stalled: number; least_samples: number;
  causes: Cause[] | null; code: Code | null;
  source: ListingRow[]; assembly: ListingRow[]; files: string[]; notes: string[];
}

interface Flame {
  names: string[];
  paths: { frames: number[]; kernel: string; label: string; reason?: string; ns: number }[];
  omitted_ns: number;
}

/** Columns of a lane's bins. Each starts `after` the previous one's start; its highest event, `high_after` its own. */
interface PackedBins {
  after: number[]; length: number[]; name?: number[]; mean?: number[];
  count?: number[]; covered?: number[]; low?: number[]; high?: number[]; high_after?: number[];
}

interface Lane {
  kind: "steps" | "ranges" | "host" | "kernels" | "transfers";
  pid: number; rank: Maybe; number: number; depth: number; bins: PackedBins;
}

interface Signal { device: string; quantity: string; bins: PackedBins }

interface Timeline {
  names: { text: string; kernel?: string }[];
  lanes: Lane[]; signals: Signal[]; step_ns: number; omitted_processes: number;
}
