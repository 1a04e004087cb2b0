/**
 * A whole pipeline under `batchwright run --run-nothing`, once at each of two sizes. It has three steps and a gather,
 * which make 30,001 members for 10,000 rows, with `parallelism: 200` and a budget. Each step runs as arrays. The times
 * are processor time.
 */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { measureCommand } from '../command.ts';
import { count, report } from '../measure.ts';

const FEW = count(1000, 3);
const MANY = 10 * FEW;

const step = (input: string, output: string) => ({ inputs: { IN: input }, outputs: { OUT: output } });
const PIPELINE = {
  id: 'cohort',
  parallelism: 200,
  maxCostUsd: 10_000,
  defaults: { image: 'ubuntu:24.04', script: 'cat $IN > "$OUT"' },
  steps: {
    align: { each: 'sample', ...step('gs://lab/{sample}.fastq', 'gs://lab/bam/{sample}.bam') },
    call: { each: 'sample', ...step('gs://lab/bam/{sample}.bam', 'gs://lab/vcf/{sample}.vcf') },
    filter: { each: 'sample', ...step('gs://lab/vcf/{sample}.vcf', 'gs://lab/good/{sample}.vcf') },
    gather: step('gs://lab/good/*.vcf', 'gs://lab/cohort.vcf'),
  },
};

const folder = mkdtempSync(join(tmpdir(), 'batchwright-bench-'));

async function run(rows: number) {
  const [pipeline, sheet] = [join(folder, 'pipeline.json'), join(folder, 'samples.csv')];
  writeFileSync(pipeline, JSON.stringify(PIPELINE));
  writeFileSync(sheet, ['sample', ...Array.from({ length: rows }, (_, row) => `s${row}`)].join('\n'));
  // The command fails unless every task succeeds.
  return measureCommand(['run', pipeline, '--sheet', sheet, '--run-nothing']);
}

try {
  const [small, large] = [await run(FEW), await run(MANY)];
  report({
    name: `Three steps and a gather on ${MANY} rows, against ${FEW}`,
    unit: 's',
    value: large.cpuSeconds,
    baseline: small.cpuSeconds,
    target: { atMost: 12 },
  });
  report({ name: 'The same, at its peak', unit: 'MB', value: large.peakMb, target: { atMost: 465 } });
} finally {
  rmSync(folder, { recursive: true });
}
