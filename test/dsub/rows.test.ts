// dstat and ddel, on the real handlers.
import { Command } from 'commander';
import { expect, it, vi } from 'vitest';
import { join } from 'node:path';
import { ddel } from '../../scripts/dsub/ddel.ts';
import { dstat } from '../../scripts/dsub/dstat.ts';
import { dsub } from '../../scripts/dsub/dsub.ts';
import { withDstatFlags, withDsubFlags, withLookupFlags } from '../../scripts/dsub/flags.ts';
import { inDsubWords } from '../../scripts/dsub/words.ts';
import { GroupRig } from '../client/group-rig.ts';
import { tempFolder } from '../support/cli.ts';

let session: any;
/** What the last command wrote to standard error. */
let said = '';

async function call(work: (flags: any, session: any) => Promise<unknown>, command: Command, line: string) {
  const [out, errors] = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockReturnValue(true),
  );
  try {
    await work(command.parse(line.split(' '), { from: 'user' }).opts(), session);
    return out!.mock.calls.join('').trim();
  } finally {
    said = errors!.mock.calls.join('');
    for (const spy of [out, errors]) spy!.mockRestore();
  }
}
const submit = (line: string) =>
  call(
    dsub,
    withDsubFlags(new Command(), () => {}),
    `--command true ${line}`,
  );
const show = (line: string) => call(dstat, withDstatFlags(new Command()), line);
const stop = (line: string) => call(ddel, withLookupFlags(new Command(), true), line);
const rows = async (line: string) => JSON.parse(await show(`--full --format json ${line}`));
const statuses = async (line: string) =>
  (await rows(line)).map((row: any) => `${row['task-id']} ${row.status}`);

function start(count: number) {
  const rig = new GroupRig();
  session = rig.session;
  const lines = Array.from({ length: count }, (_, n) => `n${n + 1}\tv${n + 1}`);
  const file = join(tempFolder({ 't.tsv': ['--env N\t--label v', ...lines].join('\n') }), 't.tsv');
  return { rig, file };
}

it('chooses by status, task, label, name, user and age, and stops one task', async () => {
  const { rig, file } = start(3);
  const id = await submit(`--name Align --tasks ${file}`);
  await submit('--name other --user someone-else');
  await rig.finish(`${id}/1`, 1);
  expect(await statuses('-s * -n Align --limit 0')).toEqual(['3 RUNNING', '2 RUNNING', '1 FAILURE']);
  expect(await rows('--label v=v2')).toMatchObject([
    { 'job-id': id, envs: { N: 'n2' }, labels: { v: 'v2' } },
  ]);
  expect(await rows('-u someone-else')).toMatchObject([{ 'job-name': 'other', 'task-id': null }]);
  expect([await rows('-u *'), await rows('-u * --limit 2')].map((each) => each.length)).toEqual([3, 2]);
  expect(await show('-s FAILURE --full --format text')).toMatch(
    /Started .*Output Recursives[^]*set --retries/,
  );
  expect(await show('--age 9999999999')).toBe('');

  expect(await stop(`-j ${id} -t 3`)).toBe('1 job deleted (1 task)');
  await rig.confirmCancels();
  expect((await statuses(`-j ${id} -s RUNNING CANCELED`)).sort()).toEqual(['2 RUNNING', '3 CANCELED']);
  expect(await stop('-j *')).toBe('1 job deleted (1 task)');
  await rig.confirmCancels();
  expect(await rows('-u *')).toMatchObject([{ 'job-name': 'other' }]);
});

it("tells an array's items apart, and stops no item that was not asked for", async () => {
  const { rig, file } = start(202);
  const id = await submit(`--tasks ${file}`);
  await rig.finish(`${id}/part-2`, 0, 1);
  expect(await statuses(`-j ${id} -s * -t 200 201 202`)).toEqual(
    expect.arrayContaining(['200 RUNNING', '201 SUCCESS', '202 FAILURE']),
  );
  expect(await rows('-s * --label v=v202')).toMatchObject([
    { envs: { N: 'n202' }, script: '#!/usr/bin/env bash\ntrue\n' },
  ]);
  await expect(stop(`-j ${id} -t 7`)).rejects.toThrow('Nothing was stopped');
  expect(await stop(`-j ${id}`)).toBe('1 job deleted (200 tasks)');
  await rig.confirmCancels();
  const counts = JSON.parse(await show('-s * --summary --format json')).map(
    (row: any) => `${row['task-count']} ${row.status}`,
  );
  expect(counts.sort()).toEqual(['1 FAILURE', '1 SUCCESS', '200 CANCELED']);
});

it('shows an earlier attempt as the failure that it was', async () => {
  const { rig } = start(1);
  const id = await submit('--retries 1');
  await rig.finish(id, 1);
  await rig.world.time.run(600_000);
  expect(await rows('-s * --attempts 1 2 3')).toMatchObject([
    { status: 'FAILURE' },
    { status: 'RUNNING', 'task-attempt': 2 },
  ]);
});

it("--wait names an array's failed item by its task, and the fix by its flag", async () => {
  const { rig, file } = start(203);
  const waiting = submit(`--tasks ${file} 2- --wait --summary`);
  await vi.waitFor(() => expect(rig.world.jobs).toHaveLength(2), 10_000);
  const id = JSON.parse(rig.sent[0]!.data).pipeline;
  await rig.finish(`${id}/part-1`, ...Array(200).fill(0));
  await rig.finish(`${id}/part-2`, 0, 1);
  await waiting;
  expect(said).toMatch(/\n {2}Task 203: The script.*\n.*set --retries/);
  expect(said).toContain('201 of 202 succeeded, and 1 did not.');
});

it.each([
  ['Raise resources.memory, or retry.memoryAttempts.', 'Raise --min-ram, or retry.memoryAttempts.'],
  ['Set regions to ["us-east1","us-east4"], for', 'Set --regions to us-east1 us-east4, for'],
  ['Raise timeout.', 'Raise --timeout.'],
  ['gs://this-machine/in/resources.cpus is missing.', '/in/resources.cpus is missing.'],
])('says %j as %j', (ours, theirs) => expect(inDsubWords(ours)).toBe(theirs));

it('returns only once dstat can see the job, and fails if the functions do not take it', async () => {
  const { rig } = start(1);
  rig.takesAtOnce = false;
  const flags = withDsubFlags(new Command(), () => {});
  let status;
  const run = () => call(async (...args) => (status = await dsub(...args)), flags, '--command true');
  const id = await run();
  expect([status, said]).toEqual([1, expect.stringContaining(`batchwright cancel ${id}`)]);

  // The functions start cold, and take longer than a message usually does.
  session.recheckMs = 10_000;
  let polls = 0;
  rig.afterRead = async () => {
    if (rig.sent.length < 2) return;
    if (++polls === 1) await rig.world.time.run(30_000);
    else if (polls === 3) await rig.take();
  };
  const late = await run();
  expect([status, await statuses(`-j ${late}`)]).toEqual([0, ['null RUNNING']]);
});

it.each([{ network: 'company' }, { subnetwork: 'batch' }])(
  "a private address never moves a job from the deployment's %j to the default network",
  async (named) => {
    start(1);
    session = { ...session, deployment: { ...session.deployment, ...named } };
    expect(await submit('--use-private-address')).toBe('');
    expect(said).toContain('Set --network and --subnetwork');
  },
);
