// An admin's pool and a group's limits are one mechanism: a document that counts what is in use and what is spent.
import { z } from 'zod';
import { shortHash } from '../../hash.ts';
import { STOP_AT_PERCENT } from '../../rulebook/stages/request.ts';
import { stored } from '../events.ts';

const [text, number] = [z.string(), z.number()];

/** Which pool a task is in, and the limits that the task is held to there. */
export const poolTermsSchema = stored({
  kind: z.enum(['pool', 'group']),
  name: text,
  /** A group is its team's own. */
  team: text.optional(),
  /** The label that gives each of its values a pool of its own, and this task's value. */
  per: text.optional(),
  value: text.optional(),
  maxVms: number.optional(),
  maxVcpus: number.optional(),
  maxGpus: number.optional(),
  monthlyUsd: number.optional(),
  stopAtPercent: number.nullable().optional(),
  maxCostUsd: number.optional(),
});

export const shareSchema = stored({ vms: number, vcpus: number, gpus: number });

/** What had been spent by the time `at`, in all and in that month, and how fast it grew then. */
export const spendSchema = stored({ usd: number, monthUsd: number, hourlyUsd: number, at: number });

export const poolSchema = stored({
  /** The limits that a task last brought, and the rulebook that they are from. */
  terms: poolTermsSchema,
  rulebook: text.optional(),
  /** The teams that have had a place in a pool with `per`. Only they are shown it. */
  teams: z.array(text).optional(),
  /** The sums over its places. */
  used: shareSchema,
  spend: spendSchema,
  /** What the ledger has of the month's jobs that took no place, since the pool had no budget then. */
  unplaced: stored({ month: text, usd: number, isGrowing: z.boolean() }).optional(),
  /** The lowest `maxCostUsd` among a group's jobs since it was last empty. */
  leastMaxCostUsd: number.optional(),
  /** The latest turn that was given a place. A task with an earlier one has been passed. */
  latestTurn: text.optional(),
  /** All that was written to its places before this time of the store's has been dealt with. */
  seenAt: text.optional(),
  /** The month, the budget and the percentage of each alert to admins. */
  alerts: z.array(text),
  /** When the places were last compared with their tasks. */
  checkedAt: number,
});

export type PoolTerms = z.infer<typeof poolTermsSchema>;
export type Share = z.infer<typeof shareSchema>;
export type Spend = z.infer<typeof spendSchema>;
export type Pool = z.infer<typeof poolSchema>;
export type Amount = 'vms' | 'vcpus' | 'gpus';

const HOUR = 3_600_000;
const CAPS = { gpus: 'maxGpus', vcpus: 'maxVcpus', vms: 'maxVms' } as const;
const AMOUNTS: Amount[] = ['gpus', 'vcpus', 'vms'];

export const NO_SHARE: Share = { vms: 0, vcpus: 0, gpus: 0 };
export const NO_SPEND: Spend = { usd: 0, monthUsd: 0, hourlyUsd: 0, at: 0 };

export function poolKey({ kind, name, per, value, team }: PoolTerms): string {
  return shortHash(JSON.stringify([kind, name, per, value, ...(team ? [team] : [])]), 24);
}

export function emptyPool(terms: PoolTerms): Pool {
  return { terms, used: NO_SHARE, spend: NO_SPEND, alerts: [], checkedAt: 0 };
}

export function budgetOf({ monthlyUsd, maxCostUsd }: PoolTerms): number | undefined {
  return monthlyUsd ?? maxCostUsd;
}

/** The amounts of this share that a cap counts, the scarcest kind first. */
export function cappedIn(terms: PoolTerms, share: Share): Amount[] {
  return AMOUNTS.filter((amount) => share[amount] > 0 && terms[CAPS[amount]] !== undefined);
}

/** Whether a cap or a budget could hold such a share back. */
export function limits(terms: PoolTerms, share: Share): boolean {
  return budgetOf(terms) !== undefined || cappedIn(terms, share).length > 0;
}

/** How many such shares one cap has room for. It is below 0 where the cap was lowered. */
export function roomFor(share: Share, used: Share, terms: PoolTerms, amount: Amount): number {
  return Math.floor(((terms[CAPS[amount]] ?? Infinity) - used[amount]) / share[amount]);
}

export function plusShare(sum: Share, share: Share, times: number): Share {
  const total = (amount: Amount) => sum[amount] + times * share[amount];
  return { vms: total('vms'), vcpus: total('vcpus'), gpus: total('gpus') };
}

/** The month in UTC, as `2026-12`. */
export const monthOf = (time: number): string => new Date(time).toISOString().slice(0, 7);

/** Carries a spend on to `now`. In a new month, only the time since its start counts for the month. */
export function spendAt({ usd, monthUsd, hourlyUsd, at }: Spend, now: number): Spend {
  const since = (time: number) => (hourlyUsd * (now - time)) / HOUR;
  const month = Date.parse(monthOf(now));
  return {
    usd: usd + since(at),
    monthUsd: at < month ? since(month) : monthUsd + since(at),
    hourlyUsd,
    at: now,
  };
}

export function plusSpend(sum: Spend, spend: Spend, times: number, now: number): Spend {
  const [a, b] = [spendAt(sum, now), spendAt(spend, now)];
  const total = (figure: 'usd' | 'monthUsd' | 'hourlyUsd') => a[figure] + times * b[figure];
  // A rounding error in the rate would grow with time.
  const hourlyUsd = Number(total('hourlyUsd').toFixed(9));
  return { usd: total('usd'), monthUsd: total('monthUsd'), hourlyUsd, at: now };
}

/** What a pool has spent this month, or a group ever. Running jobs count. */
export function spentUsd(
  { terms, spend, unplaced }: Pick<Pool, 'terms' | 'spend' | 'unplaced'>,
  now: number,
): number {
  const { usd, monthUsd } = spendAt(spend, now);
  const unplacedUsd = unplaced?.month === monthOf(now) ? unplaced.usd : 0;
  return Math.max(0, Number((terms.kind === 'group' ? usd : monthUsd + unplacedUsd).toFixed(8)));
}

export function isSpent(pool: Pool, terms: PoolTerms, now: number): boolean {
  return spentUsd(pool, now) >= (budgetOf(terms) ?? Infinity);
}

/** Whether the sweep has work in the pool though nothing waits: jobs run, or a spent budget awaits the next month. */
export function isBusy(pool: Pool, now: number): boolean {
  const awaitsMonth = pool.terms.kind === 'pool' && isSpent(pool, pool.terms, now);
  return pool.used.vms > 0 || pool.unplaced?.isGrowing === true || awaitsMonth;
}

/** Jobs are stopped if the mark comes before the next sweep, which leaves Batch a minute to stop them in. */
export function mustStop(pool: Pool, now: number): boolean {
  const { monthlyUsd, stopAtPercent = STOP_AT_PERCENT } = pool.terms;
  if (monthlyUsd === undefined || stopAtPercent === null || !isSpent(pool, pool.terms, now)) return false;
  return spentUsd(pool, now) + pool.spend.hourlyUsd / 60 >= (monthlyUsd * stopAtPercent) / 100;
}

export function describePool({ kind, name, per, value }: PoolTerms): string {
  const whose =
    per === undefined ? '' : value ? ` for ${per}=${value}` : ` for tasks without the label ${per}`;
  return `${kind} ${JSON.stringify(name)}${whose}`;
}
