/** A step of many rows that comes after another runs as arrays, and each row keeps its own fate. */
import { beforeEach, expect, it, vi } from 'vitest';
import { getGroup } from '../../functions/api/group.ts';
import { launchesOf } from '../../functions/api/pipelines/launches.ts';
import { resumeGroup } from '../../functions/api/resume-group.ts';
import { MAX_REQUEST_BYTES } from '../../functions/request/limits.ts';
import { describeTask } from '../../scripts/cli/tasks/status.ts';
import { collect } from '../client/rig.ts';
import { StepProgress } from '../../scripts/terminal/steps.ts';
import { Lab, pipelineOf } from './lab.ts';

/** Where a test gives them, these replace an array's length and a step's VMs, so that fewer rows will do. */
const sizes = vi.hoisted((): { items?: number; vms?: number } => ({}));
vi.mock('../../functions/request/schema.ts', async (original) => {
  const real = await original<any>();
  return Object.defineProperty({ ...real }, 'MAX_ITEMS', { get: () => sizes.items ?? real.MAX_ITEMS });
});
vi.mock('../../functions/api/pipelines/pipeline.ts', async (original) => {
  const real = await original<any>();
  return Object.defineProperty({ ...real }, 'DEFAULT_VMS', { get: () => sizes.vms ?? real.DEFAULT_VMS });
});
beforeEach(() => void Object.assign(sizes, { items: undefined, vms: undefined }));

const rows = (count: number) => Array.from({ length: count }, (_, at) => ({ name: `n${at}` }));
const step = (name: string, inputs: object = {}, folder = '') => ({
  each: 'name',
  env: { KEY: `${name}-{name}` },
  inputs,
  outputs: { OUT: `gs://out/${folder}${name}/{name}.txt` },
});
const chain = (count = 55, fields = {}, parallelism?: number, without?: string) =>
  pipelineOf(
    {
      parallelism,
      steps: {
        a: step('a'),
        b: { ...step('b', { IN: { from: 'a.OUT' } }), ...fields },
        c: step('c', { IN: 'gs://out/b/{name}.txt' }),
      },
    },
    rows(count).filter(({ name }) => name !== without),
  );

/** A lab whose step `a` fails for the row n7 until it is mended. */
function labWithBadRow() {
  Object.assign(sizes, { items: 10, vms: 25 });
  const lab = new Lab();
  const { program } = lab;
  lab.program = (container) => ({
    ...program(container),
    failsAfter: container.env.KEY === 'a-n7' ? 0 : undefined,
  });
  return { lab, mend: () => (lab.program = program) };
}

it.each([
  [501, {}, [3, 3, 3]],
  [500, {}, [3, 500, 500]],
  [501, { maxCostUsd: 1 }, [3, 501, 3]],
])('packs %i rows with %j into %j tasks', async (count, fields, tasks) => {
  expect((await launchesOf(await chain(count, fields))).waves.map(({ length }) => length)).toEqual(tasks);
});

it('packs no later step that has a VM for each row', async () => {
  expect((await launchesOf(await chain(501, {}, 501))).waves.map(({ length }) => length)).toEqual([
    3, 501, 501,
  ]);
});

it('skips only the row after a failure, says so, and resumes it from what is stored', async () => {
  const { lab, mend } = labWithBadRow();
  const progress = new StepProgress(await chain(), () => {});
  await lab.run(chain(), { onDecided: progress.begin.bind(progress) });
  expect(lab.world.jobs).toHaveLength(18);
  for (const { event } of lab.world.published.filter(({ event }) => event.items)) progress.hear(event);
  expect(
    progress
      .table()
      .split('\n')
      .map((line) => line.split(/ +/).join()),
  ).toEqual(['STEP,SUCCEEDED,FAILED,SKIPPED', 'a,54,1,-', 'b,54,-,1', 'c,54,-,1']);
  const texts = () => Promise.all(['n6', 'n7', 'n54'].map((name) => lab.text(`gs://out/c/${name}.txt`)));
  expect(await texts()).toEqual(['a-n6', undefined, 'a-n54']);
  const group = (await getGroup(lab.session, 'p'))!;
  expect(group).toMatchObject({
    state: 'failed',
    skipped: 0,
    items: { succeeded: 162, failed: 3, skipped: 2 },
  });
  const [good, skipped] = [await lab.client.get('p/b/n6'), await lab.client.get('p/b/n7')];
  expect(describeTask(good!, 0)).toMatch(/^p\/b\/n6: succeeded\nIt is item \d+ of the array p\/b.part-7/);
  expect(describeTask(skipped!, 0)).toMatch(/^p\/b\/n7: failed\n.*comes after "p\/a\/n7"/s);
  expect((await lab.client.wait('p/b/n7')).reason?.message).toMatch(/^It comes after "p\/a\/n7"/);
  await expect(collect(lab.client.logs('p/b/n7'))).rejects.toThrow(/never ran.*comes after/);
  expect(group.steps.map(({ after }) => after)).toEqual([[], ['a'], ['b']]);
  const [cause, ...others] = group.failures.map(({ labels, reason, logs }) =>
    [labels.step, labels.name, reason.code, Boolean(logs)].join(),
  );
  expect([cause, ...others.sort()]).toEqual([
    'a,n7,SCRIPT_FAILED,true',
    'b,n7,DEPENDENCY_FAILED,false',
    'c,n7,DEPENDENCY_FAILED,false',
  ]);

  mend();
  expect(await resumeGroup(lab.session, 'p')).toMatchObject({ toRun: 3, kept: 162 });
  await lab.drain();
  expect(await texts()).toEqual(['a-n6', 'a-n7', 'a-n54']);
  expect((await lab.submit(chain())).whys).toEqual([]);
});

it('takes a mended row while the arrays that skipped it run on', async () => {
  const { lab, mend } = labWithBadRow();
  await lab.submit(chain());
  for (const job of lab.liveJobs) await lab.runJob(job);
  const running = lab.liveJobs;
  expect(running.map(({ variables }) => variables.length).sort((a, b) => a - b)).toEqual([
    5, 9, 10, 10, 10, 10,
  ]);

  mend();
  await lab.run(chain());
  expect(running.some(({ cancelAsked }) => cancelAsked)).toBe(false);
  expect([await lab.state(), lab.world.last('p').state]).toEqual(['succeeded', 'succeeded']);
  expect(lab.world.jobs.flatMap(({ variables }) => variables.length || 1).reduce((a, b) => a + b)).toBe(166);
});

it('leaves a waiting array alone when the row that it skipped is dropped', async () => {
  const { lab } = labWithBadRow();
  await lab.submit(chain(56, {}, 3));
  while (lab.world.last('p/b.part-7').reason?.code === 'AFTER') await lab.runJob(lab.liveJobs[0]!);
  expect(lab.world.last('p/b.part-7').reason?.code).toBe('GROUP_FULL');
  await lab.run(chain(56, {}, 3, 'n7'));
  expect(await getGroup(lab.session, 'p')).toMatchObject({ state: 'succeeded', items: { succeeded: 165 } });
  expect(lab.world.last('p').state).toBe('succeeded');
});

it('hands over once what all rows read, and keeps jobs within their limit where URLs are long', async () => {
  sizes.vms = 25;
  const lab = new Lab();
  const { program } = lab;
  const index = rows(3).map(({ name }): [string, string] => [`${name.repeat(100)}.idx`, '']);
  lab.program = (container) => (container.env.KEY === 'index' ? { files: index } : program(container));
  const folder = `${'é'.repeat(100)}/`.repeat(4);
  const steps = {
    index: { env: { KEY: 'index' }, outputs: { OUT: 'gs://out/index/' } },
    a: step('a', {}, folder),
    b: step('b', { IN: { from: 'a.OUT' }, INDEX: { from: 'index.OUT' } }),
  };
  await lab.run(pipelineOf({ steps }, rows(201)));
  expect(await lab.text('gs://out/b/n200.txt')).toBe('a-n200+++');
  const manifests = await lab.list(`gs://${lab.session.deployment.workBucket}/manifests/`);
  const parts = lab.sent.filter(({ data }) => data.includes('"waits"'));
  expect(manifests.filter(({ url }) => !/-\d+\.json$/.test(url))).toHaveLength(parts.length);
  for (const { data } of parts) expect(Buffer.byteLength(data)).toBeLessThan(MAX_REQUEST_BYTES);
  for (const { definition } of lab.world.jobs)
    expect(Buffer.byteLength(JSON.stringify(definition))).toBeLessThan(1e6);
});
