// What no event does for a pool: budgets that running jobs use up, alerts, edits of the rules, and lost messages.
import pMap from 'p-map';
import { messageOf } from '../../problem.ts';
import { contextOf } from '../advance.ts';
import { poolsOf } from '../decide/claims.ts';
import { planAvoiding, storedRequest } from '../decide/planning.ts';
import { activePools, placeList, readAll } from '../queries.ts';
import { MINUTE } from '../schedule.ts';
import { servicesOf, type Services } from '../services.ts';
import { loadTask } from '../storage.ts';
import { wakeTasks } from '../wake.ts';
import { admit } from './admit.ts';
import { claimWrite, type Claim } from './claim.ts';
import { declaredIn } from './declared.ts';
import { readLanes } from './lanes.ts';
import {
  describePool,
  isBusy,
  isSpent,
  monthOf,
  mustStop,
  poolKey,
  spendAt,
  spentUsd,
  type Pool,
} from './pool.ts';
import { poolFromDocument, poolWrite, readPlaces, readPools, type Place, type StoredPool } from './store.ts';
import { askedBy } from '../decide/context.ts';

const ALERT_PERCENTAGES = [80, 100];
const CHECK_PLACES_EVERY = 30 * MINUTE;

/** Tells admins of each percentage once for a month and a budget, and gives the new alerts. A crash may repeat a message. */
async function alertAdmins(
  { topics, log, deployment }: Services,
  pool: Pool,
  now: number,
): Promise<string[]> {
  const { name, per, value = '', monthlyUsd } = pool.terms;
  const [spent, month] = [spentUsd(pool, now), monthOf(now)];
  const team = per === 'team' && Object.hasOwn(deployment.teams, value) ? { team: value } : undefined;
  const alerts: string[] = [];
  for (const percent of ALERT_PERCENTAGES) {
    const alert = `${month} ${percent}% of ${monthlyUsd}`;
    if (monthlyUsd === undefined || spent * 100 < monthlyUsd * percent || pool.alerts.includes(alert))
      continue;
    const event = 'budget-reached';
    const then = percent === 100 ? ' Nothing new starts in it.' : '';
    const summary = `The ${describePool(pool.terms)} has spent ${percent}% of its $${monthlyUsd} for ${month}.${then}`;
    const fields = {
      event,
      pool: name,
      per,
      value: pool.terms.value,
      ...team,
      month,
      percent,
      spentUsd: spent,
      monthlyUsd,
    };
    const message = JSON.stringify({ version: 1, ...fields, time: new Date(now).toISOString(), summary });
    await topics.publish('admin', message, { event, ...team });
    log.warn(fields, summary);
    alerts.push(alert);
  }
  return alerts;
}

/** Running jobs are held to the budget that the rules give now, so one of them is planned again after an edit. */
async function presentTerms(services: Services, { key, pool }: StoredPool): Promise<Partial<Pool>> {
  const { version } = await services.rulebooks.active();
  if (pool.terms.kind === 'group' || pool.rulebook === version) return {};
  for await (const { claim } of readPlaces(services.store, placeList(key, 'holding'))) {
    const { record } = (await loadTask(services.store, claim.task)) ?? {};
    const context = await contextOf(servicesOf(services, record?.team));
    const plan =
      record &&
      (await planAvoiding(storedRequest(record), { adjust: {}, avoid: [] }, askedBy(context, record)));
    if (!record || !plan?.ok) continue;
    const terms = poolsOf(plan, record).find((each) => poolKey(each) === key);
    if (terms) return { terms, rulebook: version };
  }
  // A budget that a lower cap has put out of its tasks' reach still holds. One whose rule is gone does not.
  const isRuled = declaredIn(await services.rulebooks.active()).some(({ name }) => name === pool.terms.name);
  return { terms: { ...pool.terms, ...(!isRuled && { monthlyUsd: undefined }) }, rulebook: version };
}

/** A task gives its own place back. This ends the claim of one whose record was deleted. */
async function freeIfLost({ store, clock }: Services, { id, revision, claim }: Place): Promise<boolean> {
  const task = await loadTask(store, claim.task);
  if (task?.record.attempts.some(({ jobId }) => jobId === claim.jobId)) return false;
  const spend = { ...spendAt(claim.spend, clock.now()), hourlyUsd: 0 };
  const write = claimWrite(id, { ...claim, state: 'ended', units: 0, spend }, clock.now());
  return (await store.commit([{ ...write, kind: 'update', ifRevision: revision }])) !== undefined;
}

/** The keys of the tasks that have something to do, and that no message may have told. */
async function* tasksToWake(services: Services, { key, pool }: StoredPool, now: number) {
  const { store } = services;
  const isGroup = pool.terms.kind === 'group';
  const isOver = ({ pools }: Claim) =>
    isGroup && pools.some((terms) => terms.kind === 'group' && isSpent(pool, terms, now));
  if (isGroup ? spentUsd(pool, now) >= (pool.leastMaxCostUsd ?? Infinity) : isSpent(pool, pool.terms, now)) {
    for await (const { claim } of readPlaces(store, placeList(key, 'holding')))
      if (isGroup ? isOver(claim) : claim.starts || mustStop(pool, now)) yield claim.task;
  }
  for await (const { claim } of readPlaces(store, placeList(key, 'granted'))) yield claim.task;
  const { version } = await services.rulebooks.active();
  for (const { id, head } of await readLanes(store, key)) {
    if (!head || !(isGroup ? isOver(head.claim) : head.claim.rulebook !== version)) continue;
    for await (const { claim } of readPlaces(store, placeList(key, 'waiting'), id)) yield claim.task;
  }
}

async function isIdle({ store }: Services, { key, pool }: StoredPool, now: number): Promise<boolean> {
  return !isBusy(pool, now) && (await readLanes(store, key)).length === 0;
}

async function sweepPool(services: Services, listed: StoredPool, admitted: Set<string>): Promise<void> {
  const { store, clock } = services;
  const { terms } = listed.pool;

  // 1. Free the places of records that are gone.
  const isCheckDue = clock.now() - listed.pool.checkedAt >= CHECK_PLACES_EVERY;
  let hasFreed = false;
  for (const list of isCheckDue ? (['granted', 'holding'] as const) : (['granted'] as const)) {
    const places = readPlaces(store, placeList(listed.key, list));
    if ((await pMap(places, (place) => freeIfLost(services, place), { concurrency: 25 })).includes(true))
      hasFreed = true;
  }

  // 2. Count and grant, under the limits that the rules give now.
  const { unplaced } = listed.pool;
  // A job that waited for its VM when the budget came has cost nothing then, so the checks look for it.
  const countsAfresh =
    unplaced?.isGrowing || (isCheckDue && unplaced?.month === monthOf(clock.now()) && unplaced.usd > 0);
  const changes = {
    ...(await presentTerms(services, listed)),
    ...(isCheckDue && { checkedAt: clock.now() }),
    ...(countsAfresh && { unplaced: undefined }),
  };
  const edit = Object.keys(changes).length > 0 ? () => changes : undefined;
  if (edit ?? (hasFreed || !admitted.has(listed.key)))
    for (const key of await admit(services, [terms], { edit })) admitted.add(key);

  // 3. Wake the jobs that a budget stops, and the tasks that wait in vain.
  const [stored] = await readPools(store, [terms]);
  if (!stored) return;
  const now = clock.now();
  await wakeTasks(services, tasksToWake(services, stored, now));

  // 4. Alert, or let the pool go. A task that comes later makes it active again.
  const told = await alertAdmins(services, stored.pool, now);
  const withTold = ({ alerts }: Pool) => ({
    alerts: [...alerts.filter((each) => each >= monthOf(now)), ...told],
  });
  if (told.length > 0) await admit(services, [terms], { edit: withTold });
  else if (
    stored.revision === listed.revision &&
    now - Date.parse(stored.revision ?? '') > 1000 &&
    (await isIdle(services, stored, now))
  )
    await store.commit([
      poolWrite({ ...stored, pool: { ...stored.pool, leastMaxCostUsd: undefined }, active: false }, now),
    ]);
}

export async function sweepPools(services: Services): Promise<void> {
  const admitted = new Set<string>();
  await pMap(
    readAll(services.store, activePools),
    async (document) => {
      try {
        await sweepPool(services, poolFromDocument(document), admitted);
      } catch (error) {
        services.log.warn(
          { pool: document.id, error: messageOf(error) },
          'The sweep will come back to this pool',
        );
      }
    },
    { concurrency: 10 },
  );
}
