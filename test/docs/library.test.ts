import { spawnSync } from 'node:child_process';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { runProgram, tempFolder } from '../support/cli.ts';
import { startDev, type Dev } from '../support/dev.ts';
import { filesOf, readBlocks } from '../support/docs.ts';
import { describeWithEmulators } from '../support/emulators.ts';
import { listeners, projectFolder } from '../support/library.ts';

const PAGE = 'docs/events.md';
const works = (command: string) => spawnSync('sh', ['-c', command]).status === 0;
const hasPython = works('python3 --version');
const hasGcloud = works('command -v gcloud && unshare -rn ip link set lo up');

const run = (program: string, file: string, env?: Record<string, string>) =>
  runProgram(program, [file], { cwd: projectFolder(filesOf(PAGE)), env });

/** Runs a shell command, and prints what it sends to Pub/Sub. */
const RECORDER = `import { exec } from 'node:child_process';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
createServer(async (request, response) => {
  console.log(JSON.stringify({ url: request.url, ...(await json(request)) }));
  response.end('{"messageIds": ["1"]}');
}).listen(8085, '127.0.0.1', () => exec(process.argv[2], (error) => { if (error) throw error; process.exit(); }));`;

it(`${PAGE} plans offline`, async () => {
  expect(await run(process.execPath, 'price.mjs')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^g2-/),
  });
});

describeWithEmulators(PAGE, () => {
  let dev: Dev;
  beforeAll(async () => void (dev = await startDev()));
  afterAll(() => dev.stop());

  it('submits a task and waits for it', async () => {
    expect(await run(process.execPath, 'pipeline.mjs', dev.env)).toEqual({
      status: 0,
      stdout: 'hello succeeded\n',
      stderr: '',
    });
  });

  it('follows two tasks, and exits with no close and no subscription left', async () => {
    const before = await listeners(dev.env);
    const { status, stdout } = await run(process.execPath, 'follow.mjs', dev.env);
    expect(status).toBe(0);
    expect(stdout.match(/^align .*/gm)).toEqual([
      'align 1 submitted',
      'align 2 running',
      'align 3 succeeded',
    ]);
    expect(stdout).toMatch(/^call \d succeeded$/m);
    expect(await listeners(dev.env)).toEqual(before);
  });

  it.runIf(hasPython)('runs the Python pipeline twice, with one job (needs python3)', async () => {
    for (const _ of [1, 2]) {
      expect(await run('python3', 'pipeline.py', { ...dev.env, no_proxy: '127.0.0.1' })).toMatchObject({
        status: 0,
        stdout: 'succeeded\n',
      });
    }
    expect(await dev.ended('from-python')).toHaveLength(3);
  });

  it.runIf(hasGcloud)('runs what gcloud publishes (needs gcloud, ip and unshare)', async () => {
    // gcloud runs with no network but a loopback of its own, so its message is carried to the emulator from here.
    const cwd = tempFolder({ 'recorder.mjs': RECORDER });
    const env = {
      CLOUDSDK_CONFIG: cwd,
      CLOUDSDK_CORE_PROJECT: 'acme',
      CLOUDSDK_CORE_CHECK_GCE_METADATA: 'false',
      CLOUDSDK_AUTH_DISABLE_CREDENTIALS: 'true',
      CLOUDSDK_API_ENDPOINT_OVERRIDES_PUBSUB: 'http://127.0.0.1:8085/',
      no_proxy: '127.0.0.1',
    };
    const command = [process.execPath, 'recorder.mjs', readBlocks(PAGE, 'sh')[0]!.text];
    const isolated = ['-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command];
    const { status, stdout, stderr } = await runProgram('unshare', isolated, { cwd, env });
    expect(status, stderr).toBe(0);
    const { url, messages } = JSON.parse(stdout);
    expect(url).toMatch(/^\/v1\/projects\/acme\/topics\/batchwright-tasks:publish/);
    await dev.publish(Buffer.from(messages[0].data, 'base64'));
    expect((await dev.ended('from-gcloud')).at(-1)).toMatchObject({ state: 'succeeded' });
  });
});
