import { describe, expect, it } from 'vitest';
import { getGroup } from '../../functions/api/group.ts';
import { listGroups } from '../../functions/api/overview.ts';
import { report } from '../../functions/api/report/report.ts';
import { scopedTo } from '../../functions/api/session.ts';
import { HANDLERS } from '../../functions/handlers/index.ts';
import { DAY_MS } from '../../functions/lifecycle/ledger/days.ts';
import { entryWrite } from '../../functions/lifecycle/ledger/store.ts';
import { sumEntries } from '../../functions/lifecycle/ledger/sweep.ts';
import { teamsSchema } from '../../functions/teams.ts';
import { readGroupLimits } from '../../functions/lifecycle/pools/status.ts';
import { rulebookWith, TASK } from '../lifecycle/world.ts';
import { poolRule } from '../support/rules.ts';
import { pubSubEvent } from '../support/pubsub-event.ts';
import { Rig } from './rig.ts';

const HOUR = 3_600_000;
const about = (usd: number) => expect.closeTo(usd, 4);

/** Gives the price of an hour. Without an exit code, the job runs on. */
async function run({ world }: Rig, request: object, hours: number, exitCode?: number): Promise<number> {
  await world.send({ ...TASK, ...request });
  world.job.start();
  await world.notify();
  const { hourlyUsd } = world.published.at(-1)!.event;
  await world.time.run(hours * HOUR);
  if (exitCode !== undefined) world.job.end(exitCode);
  await world.notify();
  return hourlyUsd!;
}

const rowsOf = async ({ client }: Rig, options: object) =>
  (await client.report(options)).rows.map(({ key, tasks, costUsd }) => [key, tasks, costUsd]);

// The clock starts at midnight on 1 October 2026.
describe.each([
  ['before the sweep', 0],
  ['after the sweep', 2],
])('the ledger, %s,', (_, sweeps) => {
  it('charges each run to its own labels and group', async () => {
    const rig = new Rig();
    const usd = await run(rig, { group: 'g', labels: { team: 'vision' } }, 1, 1);
    await run(rig, { run: 2, labels: { team: 'nlp' } }, 2, 0);
    await rig.world.pass(sweeps);
    expect(await rowsOf(rig, { by: 'label:team' })).toEqual([
      ['nlp', 1, about(2 * usd)],
      ['vision', 1, about(usd)],
    ]);
    expect(await rowsOf(rig, { by: 'team' })).toEqual(await rowsOf(rig, { by: 'label:team' }));
    expect(await rowsOf(rig, { labels: { team: 'vision' } })).toEqual([['g', 1, about(usd)]]);
    expect(await rowsOf(rig, { by: 'month' })).toEqual([['2026-10', 1, about(3 * usd)]]);
    expect(await rowsOf(rig, { by: 'month', state: 'succeeded' })).toEqual([['2026-10', 1, about(3 * usd)]]);
    expect(await rowsOf(rig, { state: 'failed' })).toEqual([]);
  });

  it.each([1, 30])('puts a run and its rerun %i hours later each in its period', async (hours) => {
    const rig = new Rig();
    const usd = await run(rig, {}, 1, 1);
    const time = new Date(rig.world.time.now() + 1000);
    await rig.world.time.run(hours * HOUR);
    await run(rig, { run: 2 }, 2, 0);
    await rig.world.pass(sweeps);
    expect(await rowsOf(rig, { until: time })).toEqual([[null, 1, about(usd)]]);
    expect(await rowsOf(rig, { since: time })).toEqual([[null, 1, about(2 * usd)]]);
    expect(await rowsOf(rig, { since: new Date('2026-10-01T00:45Z') })).toEqual([
      [null, 1, about(2.25 * usd)],
    ]);
  });

  it("shows a team its own spend, and an admin every team's, by submitter too", async () => {
    const rig = new Rig();
    const { world } = rig;
    const teams = teamsSchema.parse({ vision: {}, nlp: {} });
    for (const { deployment } of [world.services, rig.session]) deployment.teams = teams;
    const source = '//pubsub.googleapis.com/projects/p/topics/batchwright-verified';
    for (const team of ['vision', 'nlp']) {
      const attributes = { team, submittedBy: `${team}@example.com` };
      const event = pubSubEvent(JSON.stringify({ ...TASK, group: 'g' }), {
        attributes,
        time: world.time.now(),
      });
      await HANDLERS.submitTask({ ...event, source }, world.services);
      await world.finishJob(0);
    }
    await world.pass(sweeps);
    const keysOf = async (team: string | undefined, by: string) =>
      (await report(scopedTo(rig.session, { team }), { by })).rows.map(({ key, tasks }) => [key, tasks]);
    expect(await keysOf(undefined, 'team')).toEqual([
      ['nlp', 1],
      ['vision', 1],
    ]);
    expect(await keysOf('nlp', 'submitter')).toEqual([['nlp@example.com', 1]]);
    expect((await report(rig.session)).rows).toMatchObject([
      { key: 'g', tasks: 1, team: expect.any(String) },
      { key: 'g', tasks: 1, team: expect.any(String) },
    ]);
    const group = await getGroup(scopedTo(rig.session, { team: 'nlp' }), 'g');
    const { total } = await rig.client.report();
    expect([total.costUsd > 0, group?.costUsd]).toEqual([true, about(total.costUsd / 2)]);
  });

  it('splits an attempt between months', async () => {
    const rig = new Rig();
    await rig.world.time.run(31 * DAY_MS - HOUR);
    const usd = await run(rig, {}, 3, 0);
    await rig.world.pass(sweeps);
    expect(await rowsOf(rig, { month: '2026-10', by: 'day' })).toEqual([['2026-10-31', 1, about(usd)]]);
    expect(await rowsOf(rig, { month: '2026-11' })).toEqual([[null, 1, about(2 * usd)]]);
    expect((await rig.client.report({ by: 'day' })).total).toMatchObject({
      tasks: 1,
      costUsd: about(3 * usd),
    });
  });

  it("gives a group's known cost, and keeps that of expired records", async () => {
    const rig = new Rig();
    const usd = await run(rig, { group: 'g' }, 1, 0);
    const [{ id }] = (await rig.world.store.query({ collection: 'tasks' })).documents as any;
    await run(rig, { id: 'b', group: 'g', resources: { machineType: 'template://mine' } }, 1, 0);
    await rig.world.pass(sweeps);
    await rig.world.store.commit([{ kind: 'delete', collection: 'tasks', id }]);
    const known = { costUsd: about(usd), unpricedTasks: 1 };
    expect(await getGroup(rig.session, 'g')).toMatchObject(known);
    expect((await rig.client.report({ group: 'g' })).total).toMatchObject(known);
  });
});

describe("a group's spend", () => {
  async function expire({ world }: Rig, ...collections: string[]) {
    for (const collection of collections)
      for (const { id } of (await world.store.query({ collection })).documents)
        await world.store.commit([{ kind: 'delete', collection, id }]);
  }

  it.each([[[]], [['tasks']], [['tasks', 'places']]])(
    'is one figure in its budget, its page, the list and the report, once %j have expired',
    async (expired) => {
      const rig = new Rig();
      const { world, session } = rig;
      const usd = await run(rig, { group: 'g' }, 1, 0);
      await expire(rig, ...expired);
      await run(rig, { id: 'moved', group: 'other' }, 4, 1);
      await run(rig, { id: 'moved', run: 2, group: 'g' }, 2, 0);
      await run(rig, { id: 'live', group: { name: 'g', maxCostUsd: 100 } }, 0.25);
      await world.pass(1);
      await world.time.run(14 * 60_000);
      expect([
        (await readGroupLimits(world.store, 'g', world.time.now()))?.spentUsd,
        (await getGroup(session, 'g'))?.costUsd,
        (await listGroups(session)).groups.find(({ name }) => name === 'g')?.costUsd,
        (await rig.client.report({ group: 'g' })).total.costUsd,
      ]).toEqual(Array(4).fill(about(3.5 * usd)));
    },
  );

  it("is not another team's to inherit, though no pool goes by the label", async () => {
    const rig = new Rig();
    const of = (team: string, limits = {}) => ({
      ...TASK,
      id: team,
      labels: { team },
      group: { name: 'g', ...limits },
    });
    await run(rig, of('vision', { maxCostUsd: 0.1 }), 10, 0);
    await rig.world.send(of('nlp', { maxCostUsd: 5 }));
    expect(rig.world.last('nlp').reason?.code).toBe('OTHER_OWNER');
    // Without a budget there is nothing to inherit, so teams may share a group.
    await rig.world.send(of('audio'));
    expect(rig.world.last('audio').state).toBe('submitted');
  });

  it("holds back its own tasks, and is not another team's to inherit, once all but the ledger has expired", async () => {
    const rig = new Rig();
    const { world } = rig;
    world.rulebook = rulebookWith(poolRule('teams', { per: 'team', maxVms: 5 }));
    const of = (team: string) => ({
      ...TASK,
      id: team,
      labels: { team },
      group: { name: 'g', maxCostUsd: 0.1 },
    });
    await run(rig, { ...of('vision'), id: 'first' }, 10, 0);
    await expire(rig, 'tasks', 'places', 'pools');
    for (const team of ['nlp', 'vision']) await world.send(of(team));
    expect(JSON.stringify(world.last('nlp'))).toContain('OTHER_OWNER');
    expect(world.last('vision').reason?.code).toBe('MAX_COST_EXCEEDED');
  });
});

describe('a report', () => {
  it.each([1, 2, 3, 4, 5, 6, 7])(
    'counts a job once that ends and is summed during its read number %i',
    async (at) => {
      const rig = new Rig();
      const usd = await run(rig, {}, 1);
      expect((await rig.client.report()).total).toMatchObject({
        costUsd: about(usd),
        runningUsd: about(usd),
      });
      let reads = 0;
      rig.afterRead = async () => {
        if (++reads !== at) return;
        await rig.world.endJobOf('a', 0);
        await Promise.all([sumEntries(rig.world.services), sumEntries(rig.world.services)]);
      };
      expect(await rowsOf(rig, {})).toEqual([[null, 1, about(usd)]]);
      expect(await rowsOf(rig, {})).toEqual([[null, 1, about(usd)]]);
    },
  );

  it('reads sums, not entries, also where each task has a label and a kind of its own', async () => {
    const rig = new Rig();
    const from = rig.world.time.now();
    for (const first of [0, 600]) {
      const entries = Array.from({ length: 600 }, (_, n) => `${first + n}`).map((id) => ({
        id,
        taskId: id,
        jobId: id,
        from,
        to: from + HOUR,
        entries: 1,
        amounts: { costUsd: 1 },
        facets: {
          'label:sample': id,
          'label:lab': `l${Number(id) % 2}`,
          group: `g${Number(id) % 300}`,
          kind: id,
        },
        measured: { name: id, example: id, at: from, claimed: { cpus: 1, memoryMib: 9 }, used: { cpus: 1 } },
      }));
      await rig.world.store.commit(entries.map(entryWrite));
      await rig.world.pass(1);
    }
    const { rows, kinds, unexamined } = await rig.client.report({ by: 'label:lab' });
    expect(rows).toMatchObject([
      { tasks: 600, costUsd: 600 },
      { tasks: 600, costUsd: 600 },
    ]);
    expect([kinds.length, unexamined]).toEqual([100, 1100]);
    expect(await rowsOf(rig, { by: 'group' })).toHaveLength(300);
    expect(rig.documents).toBeLessThan(10);
    expect(await rowsOf(rig, { by: 'label:sample' })).toHaveLength(1200);
    expect(await rowsOf(rig, { labels: { sample: '7', lab: 'l1' } })).toEqual([['g7', 1, 1]]);
  });

  it.each([{ month: '2026-13' }, { month: 'May' }, { month: '2026-12', since: 0 }])(
    'refuses %j',
    async (query) => {
      await expect(report(new Rig().session, query)).rejects.toThrow(/month/);
    },
  );
});
