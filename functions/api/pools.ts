import { declaredIn } from '../lifecycle/pools/declared.ts';
import { readUnplaced } from '../lifecycle/pools/opening.ts';
import { describePool, type PoolTerms } from '../lifecycle/pools/pool.ts';
import { listPools, type PoolStatus } from '../lifecycle/pools/status.ts';
import type { Store } from '../ports.ts';
import type { Rulebook } from '../rulebook/rulebook.ts';
import type { PoolParams } from '../rulebook/stages/request.ts';
import { followRulebook } from './rules/history.ts';
import type { Session } from './session.ts';

export { poolStatusSchema, type PoolStatus } from '../lifecycle/pools/status.ts';

const isSame = (a: PoolParams, b: PoolParams) => a.name === b.name && a.per === b.per;

export interface SpentBudget {
  pool: string;
  spentUsd: number;
  monthlyUsd: number;
}

/** The budgets that an edit brings and the month has already spent. A replay of recent tasks sees only their spend. */
export async function spentBudgets(
  store: Store,
  rulebooks: { before: Rulebook; after: Rulebook },
  now: number,
): Promise<SpentBudget[]> {
  const before = declaredIn(rulebooks.before);
  const brought = declaredIn(rulebooks.after).filter(
    (rule) =>
      rule.monthlyUsd && !before.some((old) => isSame(old, rule) && old.monthlyUsd === rule.monthlyUsd),
  );
  if (brought.length === 0) return [];
  const pools: (PoolTerms & { spentUsd: number })[] = await listPools(store, now);
  // A pool takes these in only once it has a budget.
  for (const rule of brought.filter((each) => !before.some((old) => isSame(old, each) && old.monthlyUsd))) {
    for (const [value, { usd }] of await readUnplaced(store, rule, now)) {
      const pool = pools.find((each) => isSame(each, rule) && (each.value ?? '') === value);
      if (pool) pool.spentUsd += usd;
      else pools.push({ kind: 'pool', name: rule.name, per: rule.per, value, spentUsd: usd });
    }
  }
  return pools.flatMap((pool) => {
    const monthlyUsd = Math.min(...brought.flatMap((rule) => (isSame(rule, pool) && rule.monthlyUsd) || []));
    return pool.spentUsd >= monthlyUsd
      ? { pool: describePool(pool), spentUsd: pool.spentUsd, monthlyUsd }
      : [];
  });
}

/** Each pool's use, limits and queue. The store knows a pool only once a task has been in it, so the rules add the rest. */
export async function getPools(session: Session): Promise<PoolStatus[]> {
  const { store, clock } = session;
  const now = clock.now();
  const [stored, rulebook] = await Promise.all([listPools(store, now), followRulebook(session)()]);
  const declared = declaredIn(rulebook);
  const inUse = stored.flatMap((pool) => {
    const [rule, another] = declared.filter((each) => isSame(each, pool));
    // A pool whose rule is gone is shown until it is empty.
    if (!rule) return pool.used.vms + pool.waiting > 0 ? pool : [];
    // Where several rules name a pool, only its tasks tell which limits hold.
    if (another) return pool;
    const { maxVms, maxVcpus, maxGpus, monthlyUsd, stopAtPercent } = rule;
    return { ...pool, maxVms, maxVcpus, maxGpus, monthlyUsd, stopAtPercent };
  });
  const unused = declared
    .filter((rule) => !stored.some((pool) => isSame(rule, pool)))
    .map((rule): PoolStatus => {
      const month = new Date(now).toISOString().slice(0, 7);
      return {
        kind: 'pool',
        ...rule,
        used: { vms: 0, vcpus: 0, gpus: 0 },
        spentUsd: 0,
        month,
        waiting: 0,
        next: [],
      };
    });
  return [...inUse, ...unused].sort((a, b) => a.name.localeCompare(b.name));
}
