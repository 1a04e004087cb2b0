import { Firestore } from '@google-cloud/firestore';
import { PassThroughClient } from 'google-auth-library';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { activateEdits } from '../../functions/activation/activate.ts';
import { documentsOf } from '../../functions/activation/changes.ts';
import { storedRulebooks } from '../../functions/activation/source.ts';
import { readState } from '../../functions/activation/state.ts';
import { tryTask } from '../../functions/activation/trial.ts';
import { readDeployment } from '../../functions/deployment.ts';
import { connect } from '../../functions/google/connect.ts';
import { silentLog } from '../../functions/log.ts';
import { shippedRulebook } from '../../functions/rulebook/folder.ts';
import { versionOf } from '../../functions/rulebook/rulebook.ts';
import { BROKEN_EDITS } from '../support/broken-edits.ts';
import { jsonLines, runCli, tempFolder } from '../support/cli.ts';
import { type Dev, startDev } from '../support/dev.ts';
import { filesOf, readBlocks, runShell } from '../support/docs.ts';
import { describeWithEmulators, emulatedDeployment } from '../support/emulators.ts';
import { type Edit, OPTIONS, rule, SPOT, tenfold, write } from '../support/rules.ts';

const until = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 40_000, interval: 50 });

describeWithEmulators('rules edited while the functions run', () => {
  let dev: Dev;
  let firestore: Firestore;
  const announced: any[] = [];
  let tasks = 0;

  beforeAll(async () => {
    dev = await startDev();
    firestore = new Firestore({
      projectId: dev.env.GOOGLE_CLOUD_PROJECT,
      authClient: new PassThroughClient(),
      host: dev.env.FIRESTORE_EMULATOR_HOST,
      ssl: false,
    });
    await dev.connection.subscriptions.listen('admin', ({ data }) =>
      announced.push(JSON.parse(Buffer.from(data).toString())),
    );
  });
  afterAll(async () => {
    await firestore.terminate();
    await dev.stop();
  });

  /** Writes with Google's own client, and gives the verdict that the console then shows. */
  async function edit(documents: Edit) {
    const batch = firestore.batch();
    for (const [id, fields] of Object.entries(documents)) {
      if (fields) batch.set(firestore.doc(`rules/${id}`), fields);
      else batch.delete(firestore.doc(`rules/${id}`));
    }
    const before = (await readState(dev.connection.store)).status;
    await batch.commit();
    return until(async () => {
      const { status } = await readState(dev.connection.store);
      expect(status?.fingerprint).not.toBe(before?.fingerprint);
      return status!;
    });
  }

  /** The first event of a new task. */
  async function submit() {
    const id = `task-${++tasks}`;
    await dev.publish({ id, image: 'debian', script: 'true' });
    return until(
      () => dev.events.find(({ taskId }) => taskId === id) ?? Promise.reject(new Error(`No event of ${id}.`)),
    );
  }

  const plannedBy = (rulebook: string | null) =>
    until(async () => {
      const event = await submit();
      expect(event.rulebook).toBe(rulebook);
      return event;
    });
  const rules = (...args: string[]) => runCli(['rules', ...args], { env: dev.env });

  it('plans by a raw write, and as before after a rollback', async () => {
    const first = await submit();
    expect(first).toMatchObject({ provisioning: 'standard', rulebook: shippedRulebook().version });
    const { rulebook } = await edit(SPOT);
    expect(await plannedBy(rulebook)).toMatchObject({ provisioning: 'spot' });
    await until(() => expect(announced).toMatchObject([{ event: 'rules-activated', rulebook }]));

    expect(await rules('rollback')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`${first.rulebook} is active`),
    });
    const { provisioning, machineType, hourlyUsd } = first;
    expect(await plannedBy(first.rulebook!)).toMatchObject({ provisioning, machineType, hourlyUsd });
  });

  it('names the cause of twenty kinds of broken edit, and submits tasks after each', async () => {
    const { version, documents } = shippedRulebook();
    const kinds = [...new Map(BROKEN_EDITS.map((each) => [each.code, each])).values()];
    expect(kinds.length).toBeGreaterThanOrEqual(20);
    let undo: Edit = {};
    for (const { edit: broken, code, field } of kinds) {
      const status = await edit({ ...undo, ...broken });
      expect(status).toMatchObject({ state: 'refused', rulebook: version });
      expect(status.problems[0]).toMatchObject({ code, field });
      expect(await submit()).toMatchObject({ state: 'submitted', rulebook: version });
      await until(() =>
        expect(announced).toContainEqual(
          expect.objectContaining({ event: 'rules-refused', problems: status.problems }),
        ),
      );
      undo = Object.fromEntries(Object.keys(broken).map((id) => [id, documents[id] ?? null]));
    }
    expect(await edit(undo)).toMatchObject({ state: 'activated', rulebook: version });
  }, 180_000);

  it('ends at the newest good rulebook after concurrent edits and handlers', async () => {
    const rival = connect(dev.deployment, dev.env, 60_000);
    const ports = { ...rival, deployment: dev.deployment, clock: Date, log: silentLog };
    await Promise.all(
      ['a', 'b', 'c'].map(async (name) => {
        for (const fields of [{ stage: 'broken' }, { description: 'The last word.' }]) {
          await write(rival.store, rule(name, fields));
          await activateEdits(ports);
        }
      }),
    );
    const documents = documentsOf((await rival.store.query({ collection: 'rules' })).documents);
    await rival.close();
    expect(documents.c).toMatchObject({ description: 'The last word.' });
    expect(await readState(dev.connection.store)).toMatchObject({
      pointer: { version: versionOf(documents) },
      status: { state: 'activated' },
    });
    await plannedBy(versionOf(documents));
  });

  it('runs the commands of docs/rules.md', async () => {
    await submit();
    const { text } = readBlocks('docs/rules.md', 'sh').find(({ title }) => title === 'deployment')!;
    const cwd = tempFolder({ ...filesOf('docs/rules.md'), ...filesOf('docs/machines.md') });
    const { status, stdout, stderr } = await runShell(text, { cwd, env: dev.env });
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(stdout).toMatch(/Replayed (\d+): \1 another machine/);

    const imported = await runCli(['catalog', 'import', 'machine-types.json'], { cwd, env: dev.env });
    expect(imported.stdout).toMatch(/Rulebook \w+ is active/);
    expect(
      jsonLines((await rules('history', '--json', '--limit', '3')).stdout).map(({ changes }) => changes),
    ).toMatchObject([
      { added: ['catalog-series-n9'] },
      { removed: ['spot-by-default'] },
      { added: ['spot-by-default'] },
    ]);
  }, 120_000);
});

describeWithEmulators('a rulebook of ten times the shipped size', () => {
  it('stores, activates and loads', async () => {
    const env = await emulatedDeployment();
    const connection = connect(readDeployment(env), env, 120_000);
    const ports = { ...connection, deployment: readDeployment(env), clock: Date, log: silentLog };
    const documents = tenfold();
    expect(JSON.stringify(documents).length).toBeGreaterThan(
      10 * JSON.stringify(shippedRulebook().documents).length,
    );
    const entries = Object.entries(documents);
    for (let at = 0; at < entries.length; at += 200)
      await write(connection.store, Object.fromEntries(entries.slice(at, at + 200)));

    expect(await activateEdits(ports)).toBe('activated');
    const loaded = await storedRulebooks(ports).active();
    await connection.close();
    expect(loaded.version).toBe(versionOf(documents));
    expect(
      await tryTask({ resources: { machineType: 'n4copy8-standard-4' } }, loaded, OPTIONS),
    ).toMatchObject({
      vm: { machine: { bootDisk: { type: 'hyperdisk-balanced' } } },
    });
  }, 180_000);
});
