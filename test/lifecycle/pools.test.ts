import { beforeEach, describe, expect, it } from 'vitest';
import { spentBudgets } from '../../functions/api/pools.ts';
import { reactionsOf } from '../../functions/api/rules/replay.ts';
import { taskKey } from '../../functions/job/job-id.ts';
import { gateUrl } from '../../functions/job/work-bucket.ts';
import { contextOf } from '../../functions/lifecycle/advance.ts';
import { planAvoiding, storedRequest } from '../../functions/lifecycle/decide/planning.ts';
import { listPools } from '../../functions/lifecycle/pools/status.ts';
import { sweepPools } from '../../functions/lifecycle/pools/sweep.ts';
import { loadTask } from '../../functions/lifecycle/storage.ts';
import { STOCKOUT } from '../simulation/scripted-batch.ts';
import { poolRule, rule, when } from '../support/rules.ts';
import { rulebookWith, TASK, World } from './world.ts';

let world: World;
beforeEach(() => void (world = new World()));

const limit = (params: object) => (world.rulebook = rulebookWith(poolRule('team', params)));
const send = (id: string, fields = {}) => world.send({ ...TASK, id, ...fields });
const started = () =>
  world.jobs.map((job) => /"BATCHWRIGHT_TASK_ID":"(.*?)"/.exec(JSON.stringify(job.definition))?.[1]);
const pools = () => listPools(world.store, world.time.now());
const zeros = (length: number) => Array.from({ length }, () => 0);
const gpus = (count: number) => ({ resources: { accelerator: `L4:${count}` } });

describe('a pool', () => {
  it('starts tasks in the order that they came, as soon as a place is freed', async () => {
    limit({ maxVms: 2 });
    const ids = ['e', 'a', 'd', 'b', 'c', 'f'];
    for (const id of ids) await send(id);
    expect(await pools()).toMatchObject([
      { name: 'team', maxVms: 2, used: { vms: 2 }, waiting: 4, next: ids.slice(2) },
    ]);
    expect(world.last('d').reason).toMatchObject({
      code: 'POOL_FULL',
      message: expect.stringContaining('2 of 2 VMs'),
    });
    for (const [index, id] of ids.entries()) {
      await world.endJobOf(id, 0);
      expect(started()).toEqual(ids.slice(0, index + 3));
    }
    expect(await pools()).toMatchObject([{ used: { vms: 0 }, waiting: 0 }]);
  });

  it('is only read by a task that finds it full', async () => {
    limit({ maxVms: 1 });
    await send('a');
    const read = async () => (await world.store.query({ collection: 'pools' })).documents;
    const before = await read();
    await send('b');
    expect(await read()).toEqual(before);
  });

  it('keeps room for a wide task that came first', async () => {
    limit({ maxGpus: 4 });
    await send('narrow', gpus(1));
    await send('wide', gpus(4));
    await send('later', gpus(1));
    await send('no-gpu');
    expect(started()).toEqual(['narrow', 'no-gpu']);
    await world.endJobOf('narrow', 0);
    expect(started()).toEqual(['narrow', 'no-gpu', 'wide']);
  });

  it('wakes a task that fits behind one that waits for a GPU', async () => {
    limit({ maxVms: 3, maxGpus: 1 });
    await send('g1', gpus(1));
    for (const id of ['c1', 'c2']) await send(id);
    await send('g2', gpus(1));
    await send('c3');
    await world.endJobOf('c1', 0);
    expect(started()).toEqual(['g1', 'c1', 'c2', 'c3']);
  });

  it('is not written by tasks that no cap counts', async () => {
    limit({ maxGpus: 2 });
    for (let n = 0; n < 10; n++) {
      await send(`cpu-${n}`);
      await world.finishJob(0);
    }
    for (const collection of ['pools', 'places'])
      expect((await world.store.query({ collection })).documents).toEqual([]);
  });

  it('keeps no GPU for tasks that wait for their own group', async () => {
    limit({ maxGpus: 2 });
    const group = { name: 'g', parallelism: 2 };
    for (const id of ['c1', 'c2']) await send(id, { group });
    for (const id of ['g1', 'g2']) await send(id, { group, ...gpus(1) });
    await send('other', gpus(2));
    expect(started()).toEqual(['c1', 'c2', 'other']);
  });

  it('stops passing a task that two pools have held back in turn for an hour', async () => {
    limit({ maxGpus: 1 });
    const group = { name: 'g', parallelism: 1 };
    await send('gpu-0', gpus(1));
    await send('cpu-0', { group });
    await send('both', { group, ...gpus(1) });
    for (let round = 1; round <= 4 && !started().includes('both'); round++) {
      await world.time.run(25 * 60_000);
      await send(`gpu-${round}`, gpus(1));
      await send(`cpu-${round}`, { group });
      for (const kind of ['gpu', 'cpu']) await world.endJobOf(`${kind}-${round - 1}`, 0);
    }
    expect(started().slice(2)).toEqual(['gpu-1', 'cpu-1', 'gpu-2', 'cpu-2', 'both']);
  });

  it('gives out the VMs that an array no longer needs', async () => {
    limit({ maxVms: 3 });
    await send('array', { array: [{}, {}, {}] });
    for (const id of 'abc') await send(id);
    const [job] = world.jobs;
    job!.start();
    for (const item of job!.items) Object.assign(item, { state: 'RUNNING', startedAt: world.time.now() });
    await world.notify();
    for (const item of job!.items.slice(1))
      Object.assign(item, { state: 'SUCCEEDED', endedAt: world.time.now() });
    await world.passAndNotify(1);
    expect(started()).toEqual(['array', 'a', 'b']);
  });

  it('does not read its queue for a task that no cap counts', async () => {
    limit({ maxGpus: 1 });
    for (const id of ['g1', 'g2', 'g3']) await send(id, gpus(1));
    world.calls.length = 0;
    await send('no-gpu');
    expect(started()).toEqual(['g1', 'no-gpu']);
    expect(world.calls).not.toContain('store.query');
  });

  it('counts every VM of an array and of nodes, and runs an array in the room that there is', async () => {
    limit({ maxGpus: 8 });
    await send('nodes', { ...gpus(2), nodes: 3 });
    await send('array', { ...gpus(2), parallelism: 20, array: Array.from({ length: 20 }, () => ({})) });
    expect(await pools()).toMatchObject([{ used: { vms: 4, gpus: 8 }, waiting: 0 }]);
    expect(world.job.definition.taskGroups[0]).toMatchObject({ taskCount: 10, parallelism: 1 });
    await world.endJobOf('nodes', 0, 0, 0);
    await world.finishJob(...zeros(10));
    expect(world.job.definition.taskGroups[0]).toMatchObject({ taskCount: 10, parallelism: 4 });
    expect(world.last('array').notes?.join()).toMatch(/4 .*at once/);
    await world.finishJob(...zeros(10));
    expect(world.states('array')).toEqual(['submitted', 'running', 'submitted', 'running', 'succeeded']);
    expect(world.last('array').items).toMatchObject({ total: 20, succeeded: 20 });
  });

  it('is one for each value of a label, and one for those who leave it out', async () => {
    limit({ maxVms: 1, per: 'team' });
    for (const [id, team] of Object.entries({ a: 'red', b: 'red', c: 'blue', d: undefined, e: undefined }))
      await send(id, { labels: { team } });
    expect(started()).toEqual(['a', 'c', 'd']);
    expect((await pools()).map(({ value, waiting }) => [value, waiting])).toEqual([
      ['', 1],
      ['blue', 0],
      ['red', 1],
    ]);
  });

  it('is not held up by tasks that wait for a tighter one', async () => {
    const withGpus = { conditions: { all: [when('labels', 'equal', 'yes', 'gpu')] } };
    world.rulebook = rulebookWith(
      poolRule('everyone', { maxVms: 3 }),
      poolRule('gpus', { maxGpus: 1 }, withGpus),
    );
    for (const id of ['g1', 'g2', 'g3', 'g4']) await send(id, { ...gpus(1), labels: { gpu: 'yes' } });
    for (const id of ['c1', 'c2', 'c3']) await send(id);
    expect(started()).toEqual(['g1', 'c1', 'c2']);
    await world.endJobOf('g1', 0);
    expect(started().at(-1)).toBe('g2');
    await world.endJobOf('c1', 0);
    expect(started().at(-1)).toBe('c3');
  });

  it('passes the turn on when a task that waits is cancelled or times out', async () => {
    limit({ maxGpus: 2 });
    await send('a', gpus(1));
    world.job.start();
    await send('cancelled', gpus(2));
    await send('timed-out', { ...gpus(2), queueTimeout: '10m' });
    await send('next', gpus(1));
    await world.send({ action: 'cancel', id: 'cancelled' });
    await world.passAndNotify(11);
    expect(world.states('cancelled')).toEqual(['waiting', 'cancelled']);
    expect(world.last('timed-out').reason).toMatchObject({
      code: 'QUEUE_TIMEOUT',
      message: expect.stringContaining('pool "team"'),
    });
    expect(started()).toEqual(['a', 'next']);
  });

  it('follows an edit of its rule within a minute', async () => {
    limit({ maxVms: 1 });
    for (const id of 'abcd') await send(id);
    limit({ maxVms: 3 });
    await world.passAndNotify(1);
    expect(started()).toEqual(['a', 'b', 'c']);
    world.rulebook = rulebookWith();
    await world.passAndNotify(1);
    expect(world.states('d')).toEqual(['waiting', 'submitted']);
  });

  it('gets back the place of a record that was deleted, and survives a lost wake-up', async () => {
    limit({ maxVms: 1 });
    for (const id of 'abc') await send(id);
    await world.store.commit([{ kind: 'delete', collection: 'tasks', id: taskKey('a') }]);
    await world.passAndNotify(1);
    expect(started()).toEqual(['a', 'b']);
    world.job.end(0);
    await world.pass(1);
    world.notifications.length = 0;
    await world.passAndNotify(1);
    expect(started()).toEqual(['a', 'b', 'c']);
  });

  it('admits exactly its cap of 200 tasks that come at once, and drains', async () => {
    limit({ maxVms: 60 });
    await Promise.all(Array.from({ length: 200 }, (_, n) => send(`t${n}`)));
    await world.notify();
    for (const count of [60, 120, 180, 200]) {
      expect(world.jobs).toHaveLength(count);
      for (const job of world.jobs.filter(({ live }) => live)) job.end(0);
      await world.notifyAtOnce();
    }
  });
});

describe('a budget', () => {
  const machine = { resources: { machineType: 'n2-standard-8' }, queueTimeout: '14d' };
  const alerts = () => world.toAdmins.map(({ percent, month }) => `${percent} ${month}`);

  async function spendAnHour() {
    await send('price', machine);
    const monthlyUsd = world.last('price').hourlyUsd!;
    await world.endJobOf('price', 0);
    limit({ monthlyUsd, stopAtPercent: null });
    await send('a', machine);
    // A job that waits for its VM costs nothing.
    await world.passAndNotify(70);
    world.job.start();
    await world.notify();
    await world.passAndNotify(47);
    expect(alerts()).toEqual([]);
    await world.passAndNotify(2);
    expect(alerts()).toEqual(['80 2026-10']);
    await world.passAndNotify(13);
    expect(alerts()).toEqual(['80 2026-10', '100 2026-10']);
    await send('b', machine);
    expect(world.last('b').reason?.code).toBe('BUDGET_SPENT');
    return monthlyUsd;
  }

  it('counts running work, tells admins once at 80% and 100%, and holds new tasks until it is raised', async () => {
    const monthlyUsd = await spendAnHour();
    await world.endJobOf('a', 0);
    await world.passAndNotify(5);
    expect(await pools()).toMatchObject([
      { spentUsd: expect.closeTo(world.last('a').costUsd!, 5), month: '2026-10', next: ['b'] },
    ]);
    limit({ monthlyUsd: monthlyUsd * 5 });
    await world.passAndNotify(1);
    expect(world.last('b').state).toBe('submitted');
    expect(alerts()).toHaveLength(2);
  });

  it('tells admins once, frees a lost place and counts each job once, though the pool changes during the sweep', async () => {
    limit({ maxVms: 5, monthlyUsd: 0.1 });
    for (const id of ['ends', 'lost', 'stays']) await send(id, machine);
    for (const job of world.jobs) job.start();
    await world.notify();
    await world.pass(2);
    await world.time.run(3_600_000);
    await world.store.commit([{ kind: 'delete', collection: 'tasks', id: taskKey('lost') }]);
    const other = world.newInstance();
    const publish = async (...message: Parameters<typeof other.topics.publish>) => {
      if (world.toAdmins.length === 1) await world.endJobOf('ends', 0);
      return other.topics.publish(...message);
    };
    await sweepPools({ ...other, topics: { publish } });
    expect(await pools()).toMatchObject([
      { used: { vms: 1 }, spentUsd: expect.closeTo(3 * world.last('ends').costUsd!, 4) },
    ]);
    await sweepPools(other);
    expect(alerts()).toEqual(['80 2026-10', '100 2026-10']);
  });

  it('counts, once it is added, what the jobs that needed no place have spent and go on spending', async () => {
    const capped = limit({ per: 'lab', maxGpus: 1 });
    const of = (lab: string) => ({ ...machine, labels: { lab } });
    for (const id of ['ended', 'runs']) await send(id, of('a'));
    await send('gpu', { ...gpus(1), labels: { lab: 'a' } });
    for (const job of world.jobs) job.start();
    await world.notify();
    await world.passAndNotify(60);
    for (const id of ['ended', 'gpu']) await world.endJobOf(id, 0);
    // These are summed by day, and the other is not.
    await world.passAndNotify(30);
    const [ended, gpu] = [world.last('ended').costUsd!, world.last('gpu').costUsd!];
    const hourlyUsd = world.last('runs').hourlyUsd!;
    const spent = ended + gpu + 1.5 * hourlyUsd;

    const after = limit({ per: 'lab', maxGpus: 1, monthlyUsd: spent - 0.05 });
    expect(await spentBudgets(world.store, { before: capped, after }, world.time.now())).toMatchObject([
      { pool: 'pool "team" for lab=a', spentUsd: expect.closeTo(spent, 1) },
    ]);
    await send('late', of('a'));
    await send('other', of('b'));
    expect([world.last('late').reason?.code, world.last('other').state]).toEqual([
      'BUDGET_SPENT',
      'submitted',
    ]);

    await world.passAndNotify(20);
    await world.endJobOf('runs', 0);
    await world.passAndNotify(2);
    expect((await pools()).map(({ spentUsd }) => spentUsd)).toEqual([
      expect.closeTo(ended + gpu + world.last('runs').costUsd!, 5),
      0,
    ]);
  });

  it('starts no row of a sheet once it is spent', async () => {
    limit({ monthlyUsd: 0.01, maxGpus: 4 });
    await send('sheet', { resources: { accelerator: 'A100:4' }, array: zeros(20).map(() => ({})) });
    expect(world.job.items).toHaveLength(1);
    await world.finishJob(0);
    await world.passAndNotify(3);
    expect(world.last('sheet')).toMatchObject({ state: 'waiting', reason: { code: 'BUDGET_SPENT' } });
    expect(world.jobs).toHaveLength(1);
  });

  it('stops a job by its mark, and runs it again next month with all of its retries', async () => {
    await world.time.run(Date.parse('2026-10-29T00:00:00Z') - world.time.now());
    limit({ monthlyUsd: 1 });
    await send('a', { resources: machine.resources });
    await send('queued', machine);
    const [job, queued] = world.jobs;
    job!.start();
    await world.notify();
    while (!job!.cancelAsked) await world.passAndNotify(1);
    const [{ spentUsd }] = (await pools()) as [any];
    expect(spentUsd).toBeLessThan(1.1);
    expect(spentUsd).toBeGreaterThan(1.1 - world.last('a').hourlyUsd! / 60);
    expect(queued!.cancelAsked).toBe(true);
    for (const id of ['a', 'queued']) await world.endJobOf(id);
    expect(
      world
        .events('a')
        .slice(-2)
        .map(({ state, reason }) => `${state} ${reason?.code}`),
    ).toEqual(['retrying BUDGET_SPENT', 'waiting BUDGET_SPENT']);
    await world.time.run(Date.parse('2026-10-31T23:58:30Z') - world.time.now());
    await world.passAndNotify(1);
    expect(world.jobs).toHaveLength(2);
    await world.passAndNotify(1);
    await world.endJobOf('a', 0);
    expect(world.last('a')).toMatchObject({ state: 'succeeded', attempt: 2 });
  });

  it.each([
    [{ monthlyUsd: 0.1 }, { monthlyUsd: 100 }, false],
    [{ monthlyUsd: 0.1 }, undefined, false],
    [{ monthlyUsd: 100 }, { monthlyUsd: 0.1 }, true],
    [{ maxVms: 1 }, { monthlyUsd: 0.1 }, true],
  ])('holds a job that began under %j to %j', async (before, after, isStopped) => {
    limit(before);
    await send('a', machine);
    world.job.start();
    await world.notify();
    world.rulebook = after ? rulebookWith(poolRule('team', after)) : rulebookWith();
    await world.passAndNotify(20);
    expect(world.job.cancelAsked).toBe(isStopped);
  });

  it('holds back the items that a running array has yet to start, and starts no retry', async () => {
    limit({ monthlyUsd: 0.5, stopAtPercent: null });
    await send('array', { ...machine, parallelism: 1, array: [{}, {}, {}] });
    const { job } = world;
    job.start();
    Object.assign(job.items[0]!, { state: 'RUNNING', startedAt: world.time.now() });
    const gate = () => world.objects.read(gateUrl(world.services.deployment, job.ref.id));
    await world.passAndNotify(70);
    expect(await gate()).toBeUndefined();
    await world.passAndNotify(10);
    expect([await gate(), job.cancelAsked]).toEqual([expect.anything(), false]);
    job.results[2] = { failure: { step: 'prepare', cause: 'held-back', files: [] } };
    await world.endJobOf('array', 0, 50001, 1);
    expect(world.last('array')).toMatchObject({ state: 'waiting', reason: { code: 'BUDGET_SPENT' } });
    limit({ monthlyUsd: 50 });
    await world.passAndNotify(1);
    await world.finishJob(0, 0);
    expect(world.last('array').items).toMatchObject({ total: 3, succeeded: 3 });
  });

  it("leaves a stopped task the attempts that an admin's rule allows", async () => {
    const twice = rule('twice', {
      stage: 'retry',
      priority: 1000,
      conditions: { all: [when('attempt', 'greaterThanInclusive', 2)] },
      event: { type: 'react', params: { action: 'fail' } },
    });
    const allow = (monthlyUsd: number) =>
      (world.rulebook = rulebookWith(twice, poolRule('team', { monthlyUsd })));
    allow(0.01);
    await send('a', machine);
    world.job.start();
    await world.passAndNotify(4);
    await world.confirmCancel();
    allow(100);
    await world.passAndNotify(1);
    await world.finishJob(50001);
    await world.finishJob(50001);
    expect(world.last()).toMatchObject({ state: 'failed', attempt: 3 });
    const { record } = (await loadTask(world.store, taskKey('a')))!;
    const plan: any = await planAvoiding(storedRequest(record), record, await contextOf(world.services));
    expect(await reactionsOf(record, plan, world.rulebook)).toEqual(['preempted: retry, preempted: fail']);
  });

  it('goes by price factors, and by the prices as renewed while a task waited', async () => {
    const factor = (factor: number) =>
      rule('ours', { stage: 'machine', event: { type: 'price', params: { factor } } });
    const priced = (by: number) => rulebookWith(factor(by), poolRule('team', { maxVms: 1, monthlyUsd: 100 }));
    await send('list', machine);
    const usd = world.last('list').hourlyUsd!;
    world.rulebook = priced(0.5);
    for (const id of 'ab') await send(id, machine);
    world.job.start();
    await world.passAndNotify(6);
    expect((await pools())[0]?.spentUsd).toBeCloseTo(usd / 20, 5);
    // A renewal changes prices, and leaves the rules' version as it is.
    const renewal = { version: 'new', date: '2026-10-01' };
    world.rulebook = {
      ...priced(2),
      version: world.rulebook.version,
      catalog: { ...priced(2).catalog, renewal },
    };
    await world.endJobOf('a', 0);
    expect(world.last('b').hourlyUsd).toBeCloseTo(2 * usd, 5);
  });

  it('stops a task that goes round, which keeps its one place until then', async () => {
    limit({ maxGpus: 2, monthlyUsd: 0.5, stopAtPercent: null });
    await send('spends', gpus(1));
    world.job.start();
    await send('a', { resources: { accelerator: ['T4', 'L4'] } });
    await send('later', gpus(1));
    for (let told = 0; world.last().reason?.code !== 'BUDGET_SPENT';) {
      if (told < world.jobs.length) world.job.say(STOCKOUT);
      told = world.jobs.length;
      await world.passAndNotify(1);
      if (world.job.cancelAsked) await world.confirmCancel();
      expect(world.jobs.filter(({ live }) => live).length).toBeLessThanOrEqual(2);
    }
    expect(world.jobs.length).toBeGreaterThan(3);
    expect(started()).not.toContain('later');
    await world.passAndNotify(10);
    expect(world.jobs.filter(({ live }) => live)).toHaveLength(1);
  });

  it('says so when a task waits for room again', async () => {
    limit({ maxVms: 1, monthlyUsd: 0.01, stopAtPercent: null });
    for (const id of 'ab') await send(id, machine);
    world.job.start();
    await world.passAndNotify(5);
    limit({ maxVms: 1, monthlyUsd: 100 });
    await world.passAndNotify(1);
    expect(world.events('b').map(({ reason }) => reason?.code)).toEqual([
      'POOL_FULL',
      'BUDGET_SPENT',
      'POOL_FULL',
    ]);
  });

  it('starts afresh in a new month, which pays only for its own part of a job', async () => {
    await world.time.run(Date.parse('2026-10-31T21:30:00Z') - world.time.now());
    const monthlyUsd = await spendAnHour();
    await world.passAndNotify(18 + 30);
    expect(world.last('b').state).toBe('submitted');
    await world.endJobOf('a', 0);
    expect((await pools())[0]?.spentUsd).toBeCloseTo(monthlyUsd / 2, 4);
  });
});
