// The admitter, which alone writes pools' documents. Any handler takes the part for one commit.
import { isDeepStrictEqual } from 'node:util';
import { rememberEach } from '../../remember.ts';
import { servicesOf, type Services } from '../services.ts';
import { wakeTasks } from '../wake.ts';
import { grantPlaces } from './grant.ts';
import { countUnplaced, openPool } from './opening.ts';
import { isBusy, limits, poolKey, type Pool, type PoolTerms } from './pool.ts';
import { Snapshot } from './snapshot.ts';
import { byTurn, readPools, type StoredPool } from './store.ts';

/** Firestore sustains one write a second to a document. */
const WRITE_EVERY_MS = 1000;
/** Spreads the handlers that wait for the same second, so that most find their work done. */
const SPREAD_MS = 200;
/** What is left to do after this many passes falls to the next handler, or to the sweep. */
const MOST_PASSES = 30;

const ANY_SHARE = { vms: 1, vcpus: 1, gpus: 1 };

export interface Errand {
  /** The revision of the caller's last write. A pool that has been read since then needs no further pass. */
  since?: string;
  /** The keys of tasks that will look for their grant themselves. */
  awake?: string[];
  /** A change to the first pool, for the same commit. */
  edit?: (pool: Pool) => Partial<Pool>;
}

/** Waits until these pools may be written again. Gives whether it had to. */
async function rest({ pause, clock, random }: Services, pools: StoredPool[]): Promise<boolean> {
  const writtenAt = Math.max(0, ...pools.map(({ revision }) => (revision ? Date.parse(revision) : 0)));
  const ms = Math.min(writtenAt + WRITE_EVERY_MS - clock.now(), WRITE_EVERY_MS);
  if (!pause || ms <= 0) return false;
  await pause(ms + Math.floor(random() * SPREAD_MS));
  return true;
}

/** Each pool shows the limits that the last task to come has brought. A group keeps those that the task left out. */
function noteTerms(snapshot: Snapshot, rulebook: string): void {
  const claims = [...snapshot.lanes.values()].flatMap(({ head }) => head?.claim ?? []).sort(byTurn);
  const latest = new Map<string, PoolTerms>();
  for (const claim of claims)
    for (const terms of claim.pools)
      if (terms.kind === 'group' || claim.rulebook === rulebook) latest.set(poolKey(terms), terms);
  for (const stored of snapshot.pools.values()) {
    const { pool, key } = stored;
    const brought = latest.get(key);
    const terms = brought?.kind === 'group' ? { ...pool.terms, ...brought } : brought;
    if (terms && !isDeepStrictEqual(terms, pool.terms)) snapshot.change(stored, { terms, rulebook });
  }
}

function markActive(snapshot: Snapshot, now: number): void {
  const waiting = [...snapshot.lanes.values()].flatMap(({ head }) => head?.claim.pools.map(poolKey) ?? []);
  for (const stored of snapshot.pools.values()) {
    const { pool, key } = stored;
    const active = !snapshot.isWhole || waiting.includes(key) || isBusy(pool, now);
    // Only the sweep lets a pool go, once it has sent the alerts.
    if (!active || stored.active) continue;
    stored.active = true;
    snapshot.change(stored);
  }
}

/** Gives the keys of the pools that are now up to date, or undefined if another pass is needed. */
async function pass(services: Services, wanted: PoolTerms[], errand: Errand): Promise<string[] | undefined> {
  const { store, clock, rulebooks } = services;

  // 1. Leave out what another admitter has dealt with, and the groups that no task has brought limits to.
  const first = (await readPools(store, wanted)).filter(
    ({ revision, terms, pool }) =>
      (revision !== undefined || limits(terms, ANY_SHARE)) &&
      !(errand.since && (pool.seenAt ?? '') >= errand.since),
  );
  if (first.length === 0) return [];
  if (await rest(services, first)) return undefined;

  // 2. Read the pools with their news and the heads of their queues.
  const snapshot = await Snapshot.read(store, first);
  const opened = await Promise.all(
    [...snapshot.pools.values()].map((each) => openPool(services, snapshot, each)),
  );
  if (opened.includes(false)) return undefined;

  // 3. Count what has started, shrunk and ended.
  const { version } = await rulebooks.active();
  const now = clock.now();
  for (const place of snapshot.news.values()) snapshot.count(place, now);
  noteTerms(snapshot, version);
  if (errand.edit && first[0]) snapshot.change(first[0], errand.edit(first[0].pool));
  for (const stored of snapshot.pools.values()) await countUnplaced(services, snapshot, stored);

  // 4. Give out the room.
  const granted = await grantPlaces(store, snapshot, now);
  markActive(snapshot, now);

  // 5. Commit it all. This fails if another admitter or one of the tasks has written since.
  if (await rest(services, snapshot.changedPools)) return undefined;
  const writes = snapshot.writes(now);
  if (writes.length > 0 && !(await store.commit(writes))) return undefined;

  // 6. Tell those who got a place.
  await wakeTasks(
    services,
    granted.map(({ claim }) => claim.task).filter((key) => !errand.awake?.includes(key)),
  );
  return snapshot.isWhole ? [...snapshot.pools.keys()] : undefined;
}

/** Brings the pools up to date, and grants what can be granted. Gives the keys of all that it has read. */
export async function admit(services: Services, pools: PoolTerms[], errand: Errand = {}): Promise<string[]> {
  const distinct = [...new Map(pools.map((terms) => [poolKey(terms), terms])).values()];
  for (let count = 0; count < MOST_PASSES; count++) {
    const keys = await pass(servicesOf(services, undefined), distinct, errand);
    if (keys) return keys;
  }
  return [];
}

/** By their pools, an instance's calls of `admit` that have yet to begin. */
const callsOf = rememberEach(
  (_instance: Services) => new Map<string, { since: string; awake: string[]; done?: Promise<unknown> }>(),
);

/** `admit` for a task's write. The tasks that come while one call runs share the next. */
export async function admitAfter(
  services: Services,
  pools: PoolTerms[],
  since: string,
  awake: string[] = [],
): Promise<void> {
  if (pools.length === 0) return;
  const calls = callsOf(servicesOf(services, undefined));
  const id = JSON.stringify(pools);
  const call = calls.get(id) ?? { since, awake: [] };
  calls.set(id, call);
  if (since > call.since) call.since = since;
  call.awake.push(...awake);
  call.done ??= services.inTurn([id], () => {
    calls.delete(id);
    return admit(services, pools, call);
  });
  await call.done;
}
