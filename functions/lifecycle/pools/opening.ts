// What a pool must take over before the admitter can count in it.
import pMap from 'p-map';
import type { Query, Store } from '../../ports.ts';
import { rounds } from '../documents.ts';
import { unplacedFacet } from '../ledger/entries.ts';
import { entriesOfGroup, readLedger } from '../ledger/read.ts';
import { earlierQueue, placeList } from '../queries.ts';
import { servicesOf, type Services } from '../services.ts';
import { loadTask, upgradeTask } from '../storage.ts';
import { monthOf, NO_SHARE, NO_SPEND, type PoolTerms } from './pool.ts';
import type { Snapshot } from './snapshot.ts';
import { poolWrite, readPlaces, type StoredPool } from './store.ts';

/** Release 0.2 kept a pool's two queues in the records of the tasks that waited. */
async function* earlierTasksOf({ store }: Services, { key, earlierTasks = [] }: StoredPool) {
  yield* earlierTasks;
  for (const queue of [key, `${key} budget`]) {
    for (let startAfter: Query['startAfter']; ;) {
      const { documents } = await store.query(earlierQueue(queue, { startAfter, limit: 500 }));
      yield* documents.map(({ id }) => id);
      const last = documents.at(-1);
      if (!last) break;
      startAfter = { id: last.id, value: last.fields.turn };
    }
  }
}

async function rewrite(services: Services, key: string): Promise<void> {
  for (const _round of rounds(key)) {
    const task = await loadTask(services.store, key);
    if (!task?.isEarlier || (await upgradeTask(services, task))) return;
  }
}

/** What the ledger has of a group, but for the jobs whose places are about to tell of it. */
async function untoldUsd(services: Services, { key, pool: { terms } }: StoredPool): Promise<number> {
  const { store } = servicesOf(services, terms.team);
  const byJob = new Map<string, number>();
  for await (const { jobId, amounts } of entriesOfGroup(store, terms.name, terms.team))
    byJob.set(jobId, (byJob.get(jobId) ?? 0) + (amounts.costUsd ?? 0));
  // An entry is written in one commit with its place, so the places are read last.
  if (byJob.size > 0)
    for await (const { claim } of readPlaces(store, placeList(key, 'news'))) byJob.delete(claim.jobId);
  return [...byJob.values()].reduce((sum, usd) => sum + usd, 0);
}

/** By the value of `per`, what the month's jobs spent in the pools of a rule while they needed no place. */
export async function readUnplaced(
  store: Store,
  rule: Pick<PoolTerms, 'name' | 'per'>,
  now: number,
): Promise<Map<string, { usd: number; isGrowing: boolean }>> {
  const sums = new Map<string, { usd: number; isGrowing: boolean }>();
  const [facet, period] = [unplacedFacet(rule), { from: Date.parse(monthOf(now)), to: Infinity }];
  for await (const { facets, amounts } of readLedger(store, {
    period,
    views: [facet],
    now,
    onUnreadable() {},
  })) {
    const value = facets[facet];
    if (value === undefined) continue;
    const { usd = 0, isGrowing = false } = sums.get(value) ?? {};
    sums.set(value, {
      usd: usd + (amounts.costUsd ?? 0),
      isGrowing: isGrowing || Boolean(amounts.runningUsd),
    });
  }
  return sums;
}

/** Brings that spend into a budget that is new. */
export async function countUnplaced(
  { store, clock }: Services,
  snapshot: Snapshot,
  stored: StoredPool,
): Promise<void> {
  const { terms, unplaced } = stored.pool;
  if (terms.monthlyUsd === undefined && unplaced) snapshot.change(stored, { unplaced: undefined });
  if (terms.monthlyUsd === undefined || unplaced) return;
  const now = clock.now();
  const sum = (await readUnplaced(store, terms, now)).get(terms.value ?? '');
  snapshot.change(stored, { unplaced: { month: monthOf(now), usd: 0, isGrowing: false, ...sum } });
}

/** Gives false if the snapshot is out of date now. */
export async function openPool(services: Services, snapshot: Snapshot, stored: StoredPool): Promise<boolean> {
  const { pool, revision, earlierTasks } = stored;
  if (revision === undefined && pool.terms.kind === 'group')
    snapshot.change(stored, { spend: { ...NO_SPEND, usd: await untoldUsd(services, stored) } });
  if (!earlierTasks) return true;
  await pMap(earlierTasksOf(services, stored), (key) => rewrite(services, key), { concurrency: 25 });
  // What is in use now comes as news.
  const emptied = { ...stored, pool: { ...pool, used: NO_SHARE }, active: true };
  await services.store.commit([poolWrite(emptied, services.clock.now())]);
  return false;
}
