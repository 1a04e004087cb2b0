// The ledger's entries: one for each attempt and day, with the labels, group and team of the attempt's own run.
import { z } from 'zod';
import { unitOf } from '../pools/claim.ts';
import { limits, type PoolTerms } from '../pools/pool.ts';
import { groupsOf, sizeSchema, type Attempt, type History } from '../record.ts';
import { combinedUsage } from '../usage.ts';
import { chargesOf } from './charges.ts';
import { dayOf } from './days.ts';

const [text, number] = [z.string(), z.number()];

export const amountsSchema = z.object({
  costUsd: number,
  spotSavedUsd: number.describe(
    'How much more the same time on Spot VMs would have cost at standard prices.',
  ),
  preemptedUsd: number.describe('The part of the cost that went on preempted attempts.'),
  failedUsd: number.describe('The part that went on attempts that failed otherwise.'),
  cancelledUsd: number,
  runningUsd: number.describe('The part that jobs which still run have cost so far.'),
});
export type Amounts = z.infer<typeof amountsSchema>;
export const AMOUNTS = amountsSchema.keyof().options;

export const usedSchema = z.object({ cpus: number, memoryMib: number, diskMib: number }).partial();

/** A sum of entries that are alike. */
export const cellSchema = z.object({
  /** What the money can be split by: `group`, `team`, `submitter`, `machine`, `kind`, `unpriced`, each `label:KEY` and each `unplaced:…`. */
  facets: z.record(text, text),
  entries: number,
  /** The day of the task's entry before, and the facets that it had otherwise. So a task is counted once. */
  follows: z.object({ day: text, differs: z.array(text) }).optional(),
  /** Those that are zero are left out. */
  amounts: amountsSchema.partial(),
  /** Of successes whose use was measured. */
  measured: z
    .object({
      name: text,
      example: text,
      team: text.optional(),
      at: number,
      claimed: sizeSchema,
      used: usedSchema,
    })
    .optional(),
});
export type Cell = z.infer<typeof cellSchema>;

export const entrySchema = cellSchema.extend({
  id: text,
  taskId: text,
  /** Where the run had no VM, its nonce. */
  jobId: text,
  from: number,
  to: number,
  /** When the task's entry before ended. */
  followsAt: number.optional(),
});
export type Entry = z.infer<typeof entrySchema>;

/** A task may be in a group and in a pipeline of another name. No name holds this character. */
const BETWEEN_GROUPS = '\0';

export const groupsIn = ({ facets }: Cell): string[] => facets.group?.split(BETWEEN_GROUPS) ?? [];

function outcomeOf(record: History, { endedAt, exitCode, reason, number }: Attempt) {
  if (endedAt === undefined) return 'running';
  if (exitCode === 0) return undefined;
  if (reason?.code === 'PREEMPTED') return 'preempted';
  return record.state === 'cancelled' && number === record.attempts.length ? 'cancelled' : 'failed';
}

function amountsOf(record: History, attempt: Attempt, costUsd: number): Cell['amounts'] {
  const { hourlyUsd, onDemandHourlyUsd, succeededShare = 0 } = attempt;
  const outcome = outcomeOf(record, attempt);
  return {
    costUsd,
    ...(hourlyUsd && onDemandHourlyUsd && { spotSavedUsd: costUsd * (onDemandHourlyUsd / hourlyUsd - 1) }),
    ...(outcome && { [`${outcome}Usd`]: costUsd * (1 - succeededShare) }),
  };
}

/** `items` are those that no later attempt ran again. */
function measuredOf(record: History, { claimed, endedAt }: Attempt, items: number[]): Cell['measured'] {
  const successes = items
    .flatMap((index) => record.items[index] ?? [])
    .filter(({ outcome }) => outcome === 'succeeded');
  const { peakMemoryMib, cpuSeconds, seconds, peakDiskMib } =
    combinedUsage(successes.map(({ usage }) => usage)) ?? {};
  const cpus = cpuSeconds !== undefined && seconds ? Number((cpuSeconds / seconds).toFixed(2)) : undefined;
  const { taskId: example, team, terms } = record;
  if (!terms.kind || !claimed || endedAt === undefined || (cpus ?? peakMemoryMib) === undefined)
    return undefined;
  const used = { cpus, memoryMib: peakMemoryMib, diskMib: peakDiskMib };
  return { name: terms.kind.name, example, team, at: endedAt, claimed, used };
}

function facetsOf(record: History): Cell['facets'] {
  const { team, submittedBy, terms } = record;
  const groups = groupsOf(record);
  return {
    ...(team !== undefined && { team }),
    ...(submittedBy !== undefined && { submitter: submittedBy }),
    ...(groups.length > 0 && { group: groups.join(BETWEEN_GROUPS) }),
    ...Object.fromEntries(Object.entries(terms.labels).map(([key, value]) => [`label:${key}`, value])),
  };
}

/** Marks a job that was in this pool and took no place there. Its value is that of the pool's `per` label. */
export const unplacedFacet = ({ name, per = '' }: Pick<PoolTerms, 'name' | 'per'>): string =>
  `unplaced:${per}:${name}`;

/** A budget that such a pool gets later finds the job by these. Release 0.2 counted every job that it freed. */
function unplacedFacets(attempt: Attempt): Cell['facets'] {
  const pools = attempt.place === 'freed' ? [] : (attempt.pools ?? []);
  const unplaced = pools.filter((terms) => terms.kind === 'pool' && !limits(terms, unitOf(attempt)));
  return Object.fromEntries(unplaced.map((terms) => [unplacedFacet(terms), terms.value ?? '']));
}

type Part = Pick<Entry, 'jobId' | 'from' | 'to' | 'facets' | 'amounts' | 'measured'>;

function partsOf(record: History, now?: number): Part[] {
  const lastAttempts = new Map(
    record.attempts.flatMap(({ items, number }) => items.map((item) => [item, number])),
  );
  const parts = record.attempts.flatMap((attempt) => {
    const { jobId, items, number, machineType, accelerator } = attempt;
    const measured = measuredOf(
      record,
      attempt,
      items.filter((item) => lastAttempts.get(item) === number),
    );
    return chargesOf(attempt, now).map(({ usd, ...span }) => ({
      jobId,
      ...span,
      facets: {
        machine: machineType + (accelerator ? ` with ${accelerator.count} x ${accelerator.type}` : ''),
        ...(measured && {
          kind: [record.terms.kind?.key, measured.claimed.cpus, measured.claimed.memoryMib].join(),
        }),
        ...(usd === null && { unpriced: 'true' }),
        ...unplacedFacets(attempt),
      },
      amounts: usd === null ? {} : amountsOf(record, attempt, usd),
      measured,
    }));
  });
  const { nonce, endedAt, terms } = record;
  if (parts.length > 0 || endedAt === undefined || terms.isJoin) return parts;
  // A run that ended without a VM still counts as a task.
  return [{ jobId: nonce, from: endedAt, to: endedAt, facets: {}, amounts: { costUsd: 0 } }];
}

/** A run's entries, oldest first. `before` is the last entry of the task's earlier runs. */
export function entriesOf(key: string, record: History, before?: Entry, now?: number): Entry[] {
  const entries: Entry[] = [];
  for (const part of partsOf(record, now)) {
    const facets = { ...facetsOf(record), ...part.facets };
    const last = entries.at(-1) ?? before;
    const names = Object.keys({ ...last?.facets, ...facets }).sort();
    entries.push({
      ...part,
      id: `${key}-${part.jobId}-${dayOf(part.from)}`,
      taskId: record.taskId,
      facets,
      entries: 1,
      follows: last && {
        day: dayOf(last.from),
        differs: names.filter((name) => last.facets[name] !== facets[name]),
      },
      followsAt: last?.to,
    });
  }
  return entries;
}
