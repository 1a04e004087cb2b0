import { readDeployment } from '../../functions/deployment.ts';
import { HANDLERS } from '../../functions/handlers/index.ts';
import { listPools } from '../../functions/lifecycle/pools/status.ts';
import { createServices } from '../../functions/lifecycle/services.ts';
import { silentLog } from '../../functions/log.ts';
import type { Store, Topics } from '../../functions/ports.ts';
import { MemoryObjects } from '../../scripts/local/memory-objects.ts';
import { MemoryStore } from '../../scripts/local/memory-store.ts';
import { pubSubEvent } from '../support/pubsub-event.ts';
import { FleetReferee } from './fleet-referee.ts';
import { BUDGET, companyOf, fleetRequests, runFleet } from './fleet.ts';
import { ledgerUsd } from './pools.ts';
import { ScriptedBatch } from './scripted-batch.ts';
import { Dice, MINUTE, VirtualTime } from './virtual-time.ts';

const INSTANCES = 3;
/** The chance, at each call to a service, that the instance dies with all that it is handling. */
const CRASH_RATE = 0.0003;
const LOOK_EVERY = 10_000;

export interface RushOptions {
  /** No cap is ever reached, and 100 tasks come each second. Crashes are rarer, or redelivery would set the pace. */
  roomy?: boolean;
  /** Weakens the store. */
  sabotage?: (store: Store) => Store;
}

/** A write to a document waits until a second after the last. No pool should ever have to. */
function oneWriteASecond(store: Store, time: VirtualTime, complain: (violation: string) => void): Store {
  const writtenAt = new Map<string, number>();
  return {
    get: (...args) => store.get(...args),
    getMany: (...args) => store.getMany(...args),
    query: (query) => store.query(query),
    async commit(writes) {
      const names = writes.map(({ collection, id }) => `${collection}/${id}`);
      const waitFor = (some: string[]) =>
        Math.max(0, ...some.map((name) => (writtenAt.get(name) ?? 0) + 1000 - time.now()));
      const isEarly = waitFor(names.filter((name) => name.startsWith('pools/'))) > 0;
      while (waitFor(names) > 0) await time.sleep(waitFor(names));
      const revision = await store.commit(writes);
      if (revision) for (const name of names) writtenAt.set(name, time.now());
      if (revision && isEarly) complain('a pool is written twice in a second');
      return revision;
    },
  };
}

/** Runs many tasks through a company's pools, on instances that crash, and with messages that come twice or never. */
export async function rush(
  seed: number,
  taskCount: number,
  { roomy = false, sabotage = (store) => store }: RushOptions = {},
) {
  const [dice, time] = [new Dice(seed), new VirtualTime()];
  const [memory, objects, batch] = [new MemoryStore(time), new MemoryObjects(time), new ScriptedBatch(time)];
  const company = companyOf(roomy);
  const referee = new FleetReferee(company.caps, roomy);
  const complain = (violation: string) => void referee.violations.add(violation);
  const store = sabotage(oneWriteASecond(memory, time, complain));
  let [rulebook, messages, crashes] = [company.before, 0, 0];

  const topics: Topics = {
    async publish(topic, data, attributes) {
      if (topic === 'status') referee.sawEvent(JSON.parse(String(data)));
      if (topic === 'batch-events' && !dice.chance(0.01)) deliver('onBatchEvent', '', attributes);
      return 'id';
    },
  };

  function startInstance(slot: number) {
    const handling = new Set<() => void>();
    let isDead = false;
    async function hazard() {
      if (!isDead && dice.chance(roomy ? CRASH_RATE / 10 : CRASH_RATE)) {
        isDead = true;
        crashes++;
        instances[slot] = startInstance(slot);
        for (const again of handling) time.after(10_000, again);
      }
      if (isDead) await new Promise(() => {});
    }
    const remote = <T extends object>(port: T, methods: (keyof T)[]): T =>
      Object.fromEntries(
        methods.map((method) => [
          method,
          async (...args: unknown[]) => {
            await time.sleep(5 + dice.upTo(30));
            await hazard();
            const result = await (port[method] as any)(...args);
            await hazard();
            return result;
          },
        ]),
      ) as T;
    const ports = {
      store: remote(store, ['get', 'getMany', 'query', 'commit']),
      topics: remote(topics, ['publish']),
      batch: remote(batch, ['createJob', 'getJob', 'listItems', 'cancelJob']),
      log: { ...silentLog, warn: ({ error }: any) => error && complain(`logged: ${error}`) },
    };
    const services = createServices(
      readDeployment({}),
      { ...ports, objects, clock: time, random: dice.next, pause: time.sleep },
      { active: async () => rulebook },
    );
    return { services, handling };
  }
  const instances = Array.from({ length: INSTANCES }, (_, slot) => startInstance(slot));

  function deliver(name: keyof typeof HANDLERS, data: string, attributes = {}) {
    const event = pubSubEvent(data, { attributes, id: `message-${++messages}`, time: time.now() });
    const handle = () => {
      const { services, handling } = dice.pick(instances);
      const again = () => handle();
      handling.add(again);
      HANDLERS[name](event, services).then(
        () => handling.delete(again),
        (error) => complain(`threw: ${error.stack}`),
      );
    };
    do time.after(dice.upTo(200), handle);
    while (dice.chance(0.02));
  }

  referee.vms = runFleet(batch, objects, dice, (job) => referee.sawStart(job, time.now()));
  const begin = batch.onCreated;
  batch.onCreated = (job) => (referee.sawJob(job, time.now()), begin(job));
  batch.onNotification = (attributes) => deliver('onBatchEvent', '', attributes);
  batch.onResult = (url, text) => void objects.write(url, text);
  // The company's 40 VMs get through about seven tasks a minute, so queues form.
  const [start, sendingMs] = [time.now(), roomy ? taskCount * 10 : (taskCount / 10) * MINUTE];
  for (const request of fleetRequests(dice, taskCount, company.caps.group.vms))
    time.after(
      dice.upTo(sendingMs),
      () => (referee.sawRequest(request, time.now()), deliver('submitTask', JSON.stringify(request))),
    );
  time.after(BUDGET.raisedAfter, () => ([rulebook, referee.isRaised] = [company.after, true]));

  for (let elapsed = 0; elapsed <= sendingMs || !referee.isDone; elapsed += LOOK_EVERY) {
    if (elapsed % MINUTE === 0) deliver('sweep', '');
    await time.run(LOOK_EVERY);
    referee.look(time.now());
    // A team's large arrays may queue for hours, so only a standstill counts.
    if (elapsed > sendingMs && time.now() - referee.lastStartAt > 60 * MINUTE)
      complain('some tasks never end');
    if (referee.violations.size > 0) break;
  }
  deliver('sweep', '');
  await time.run(2 * MINUTE);

  const billUsd = referee.billUsd(time.now());
  const entered = await ledgerUsd(memory, time.now());
  if (Math.abs(entered - billUsd) >= 0.005) complain(`the ledger has $${entered} for a bill of $${billUsd}`);
  for (const { name, value, used, waiting, spentUsd } of await listPools(memory, time.now())) {
    if (used.vms + waiting > 0) complain(`${name} ${value}: a place has leaked`);
    const usd = referee.billUsd(time.now(), value);
    if (Math.abs(spentUsd - usd) >= 0.005)
      complain(`${name} ${value}: it counts $${spentUsd} for a bill of $${usd}`);
  }
  const { violations, seen, createdAt, overshootMinutes } = referee;
  // The last few lost their message, and wait for the sweep.
  const most = Math.floor(createdAt.length * 0.95);
  const jobsAMinute = Math.round((most * MINUTE) / (createdAt[most]! - start));
  return {
    violations: [...violations],
    seen,
    jobs: batch.jobs.size,
    crashes,
    billUsd,
    jobsAMinute,
    overshootMinutes,
  };
}
