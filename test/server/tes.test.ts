import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { findBubblewrap } from '../../scripts/local/batch/runtimes/choose.ts';
import { MemoryObjects } from '../../scripts/local/memory-objects.ts';
import { openLocalSession } from '../../scripts/server/backend.ts';
import { readDefaults } from '../../scripts/server/tes/defaults.ts';
import { ROOT, tempFolder } from '../support/cli.ts';
import { appOn, OUTGROW_512_MIB } from '../support/server.ts';

const BASE = '/ga4gh/tes/v1';
const SHARED = join(process.env.SHARED_DIR ?? join(ROOT, '../shared'), 'tes');
const SPECIFICATION = join(SHARED, 'task_execution_service.openapi.yaml');

/** The specification borrows two schemas by URL. These are the fields that they require. */
const requiring = (...required: string[]) => ({ type: 'object', required });
const ajv = existsSync(SPECIFICATION)
  ? new Ajv({ strict: false, validateFormats: false })
      .addSchema(
        {
          components: {
            schemas: {
              Service: requiring('id', 'name', 'type', 'organization', 'version'),
              ServiceType: requiring('group', 'artifact', 'version'),
            },
          },
        },
        'https://raw.githubusercontent.com/ga4gh-discovery/ga4gh-service-info/v1.0.0/service-info.yaml',
      )
      .addSchema(parse(readFileSync(SPECIFICATION, 'utf8')), 'tes')
  : undefined;

test("the replies here are held to TES's own specification", ({ skip }) => {
  if (!ajv) {
    const why = `${SPECIFICATION} is missing. Put TES 1.1's file in a folder "tes", and name that folder's parent in SHARED_DIR.`;
    process.stderr.write(`No reply is checked against TES's specification: ${why}\n`);
    skip(why);
  }
  expect(() => conforming('tesTask', { executors: [], state: 'DONE' })).toThrow();
});

/** Where TES's own OpenAPI file is present, every reply here is held to it. */
function conforming(schema: string, body: any) {
  const validate = ajv?.getSchema(`tes#/components/schemas/${schema}`);
  if (validate) expect(validate(body) || validate.errors).toBe(true);
  return body;
}
// The file requires `executors` even of the MINIMAL view, which must leave them out.
const asTask = (task: any) => (Object.keys(task).length === 2 ? { ...task, executors: [] } : task);

const buckets = mkdtempSync(join(tmpdir(), 'batchwright-'));
const session = await openLocalSession({ buckets, fault: ['preempt=1'] }, () => {});
afterAll(async () => (await session.close(), rmSync(buckets, { recursive: true })));

function clientOf({ call }: ReturnType<typeof appOn>) {
  const client = {
    call,
    create: async (task: object): Promise<string> => {
      const { status, body } = await call(`${BASE}/tasks`, task);
      expect(status, body.message).toBe(200);
      return conforming('tesCreateTaskResponse', body).id;
    },
    get: async (id: string, view = 'FULL') => {
      const { body } = await call(`${BASE}/tasks/${id}?view=${view}`);
      conforming('tesTask', asTask(body));
      return body;
    },
    list: async (query: string) => {
      const { body } = await call(`${BASE}/tasks?${query}`);
      conforming('tesListTasksResponse', { ...body, tasks: body.tasks.map(asTask) });
      return body;
    },
    ended: (id: string) =>
      vi.waitFor(
        async () => {
          expect(['QUEUED', 'RUNNING']).not.toContain((await client.get(id, 'MINIMAL')).state);
          return client.get(id);
        },
        { timeout: 60_000 },
      ),
    run: async (task: object) => client.ended(await client.create(task)),
  };
  return client;
}

const server = appOn(session);
const { call, create, get, list, ended, run } = clientOf(server);
const sh = (script: string, fields: object = {}) => ({
  image: 'debian',
  command: ['sh', '-c', script],
  ...fields,
});
const TRIVIAL = { executors: [sh('true')] };
const exitCodes = (task: any) => task.logs[0].logs.map((log: any) => log.exit_code);
const requestOf = async (id: string) => JSON.parse((await session.read(id))!.request!);

test('service-info names TES 1.1, the storage and the backend parameters', async () => {
  expect(conforming('tesServiceInfo', (await call(`${BASE}/service-info`)).body)).toMatchObject({
    type: { artifact: 'tes', version: '1.1.0' },
    storage: ['gs://', 'file://'],
    tesResources_backend_parameters: expect.arrayContaining(['machine_type', 'accelerator']),
  });
});

test('a task is read at once, as it was sent, in three views', async () => {
  const input = { path: '/in/a', type: 'FILE', name: 'a' };
  const content = `${'é\n'.repeat(43_690)}ab`;
  const sent = {
    name: 'Ünï "x"',
    description: 'd',
    ...TRIVIAL,
    resources: { cpu_cores: 2 },
    tags: { 'Any Key!': 'Any Value', empty: '' },
  };
  const id = await create({
    ...sent,
    inputs: [{ ...input, content }],
    tags: { ...sent.tags, parent: null },
    volumes: null,
    colour: 'red',
  });
  expect(await get(id, 'MINIMAL')).toEqual({ id, state: expect.any(String) });
  const common = { ...sent, id, state: expect.any(String), creation_time: expect.any(String) };
  expect(await get(id, 'BASIC')).toEqual({
    ...common,
    inputs: [input],
    logs: [expect.not.objectContaining({ system_logs: expect.anything() })],
  });
  const full = await get(id);
  expect(full).toEqual({ ...common, inputs: [{ ...input, content }], logs: expect.anything() });
  expect(full.logs[0].system_logs.at(-1)).toContain('no field "colour"');
});

test("an error of /v1 names a field, and not the command line's flag", async () => {
  const { id } = await run(TRIVIAL);
  const { body } = await call(`/v1/tasks/${id}/logs?item=3`);
  expect(body.errors).toMatchObject([{ field: 'item', fix: 'Leave it out.' }]);
});

describe('the end of a task', () => {
  test("has each executor's own exit code, and stops at the first error that counts", async () => {
    const task = await run({
      executors: [sh('exit 3', { ignore_error: true }), sh('true'), sh('echo why >&2; exit 42'), sh('true')],
    });
    expect([task.state, exitCodes(task)]).toEqual(['EXECUTOR_ERROR', [3, 0, 42]]);
    expect(task.logs[0].logs[2].stderr).toContain('why\n');
    expect(task.logs[0].system_logs[0]).toMatch(/^SCRIPT_FAILED: .*42.* Fix: /);
  });

  test('is COMPLETE after an ignored error', async () => {
    const { id } = await run({ executors: [sh('exit 7', { ignore_error: true })] });
    const task = await get(id, 'BASIC');
    expect([task.state, exitCodes(task)]).toEqual(['COMPLETE', [7]]);
    expect((await session.read(id))!.events.at(-1)).toMatchObject({ state: 'failed', exitCode: 7 });
    expect((await list('state=COMPLETE')).tasks).toContainEqual({ id, state: 'COMPLETE' });
    expect((await list('state=EXECUTOR_ERROR')).tasks.map((each: any) => each.id)).not.toContain(id);
  });

  test('shows a preemption only in its logs', async () => {
    const task = await run({ ...TRIVIAL, resources: { preemptible: true } });
    expect(task).toMatchObject({
      state: 'COMPLETE',
      logs: [{ metadata: { attempts: '2', provisioning: 'spot' } }],
    });
    expect(task.logs[0].system_logs.join()).toContain('PREEMPTED');
  });

  test("gives a refusal's reason and fix in TES's words", async () => {
    const task = await run({ ...TRIVIAL, resources: { cpu_cores: 9999 } });
    expect(task.state).toBe('SYSTEM_ERROR');
    expect(task.logs[0].system_logs[0]).toMatch(/^TOO_MANY_CPUS: .* Fix: Set resources.cpu_cores to/);
    expect(server.warnings.filter((line) => line.includes(task.id))).toEqual([
      expect.stringContaining('TOO_MANY_CPUS'),
    ]);
  });

  test('is CANCELED after a cancel, which may be repeated', async () => {
    const id = await create({ executors: [sh('sleep 600')] });
    for (let time = 0; time < 2; time++) {
      expect(await call(`${BASE}/tasks/${id}:cancel`, '')).toEqual({ status: 200, body: {} });
      expect((await ended(id)).state).toBe('CANCELED');
    }
  });
});

describe('resources', () => {
  test.each([
    [
      { ram_gb: 4.294967296, disk_gb: 20.5 },
      { memory: '4096 MiB', disk: { size: '20992 MiB' } },
    ],
    [
      { ram_gb: 2048, cpu_cores: 0, preemptible: false },
      { memory: '2097152 MiB', provisioning: 'standard' },
    ],
    [{ ram_gb: 0.1 }, { memory: '103 MiB' }],
  ])('%j are asked for as %j', async (resources, expected) => {
    expect((await requestOf(await create({ ...TRIVIAL, resources }))).resources).toEqual(expected);
  });

  test.each([
    [{ MachineType: 'n2-standard-4' }, { machineType: 'n2-standard-4' }],
    [{ GPU_TYPE: 'l4', gpuCount: '2' }, { accelerator: { type: 'nvidia-l4', count: 2 } }],
    [{ gpu: 'true', gpuType: 't4' }, { accelerator: { type: 'nvidia-tesla-t4', count: 1 } }],
    [{ gpu: 't4' }, { accelerator: { count: 1 } }],
    [{ cpu_platform: 'AMD Milan' }, { machineType: expect.stringMatching(/^\w\dd-/) }],
  ])('the backend parameters %j choose the VM', async (backend_parameters, vm) => {
    const id = await create({
      ...TRIVIAL,
      resources: { backend_parameters, zones: ['us-east4-a us-east4-c'] },
    });
    expect((await session.read(id))!.attempts[0]).toMatchObject({ ...vm, region: 'us-east4' });
  });

  test('an unknown backend parameter is warned of, and not kept', async () => {
    const task = await get(
      await create({ ...TRIVIAL, resources: { backend_parameters: { arch: 'x86_64', odd: 'secret' } } }),
    );
    expect(task.resources).toEqual({ backend_parameters: { arch: 'x86_64' } });
    expect(task.logs[0].system_logs.at(-1)).toContain('"odd" is not supported');
    expect(server.warnings).toContainEqual(expect.stringContaining('"odd" is not supported'));
  });

  test("a WDL's runtime keys take effect, and one that is empty asks for nothing", async () => {
    const backend_parameters = {
      zones: 'europe-west4-a europe-west4-b',
      bootDiskSizeGb: '77',
      time_minutes: '90',
      noAddress: 'false',
      cpuPlatform: '',
      gpu: 'false',
      maxRetries: '2',
    };
    const id = await create({ ...TRIVIAL, resources: { backend_parameters, zones: ['us-east4'] } });
    expect((await session.read(id))!.attempts[0]!.region).toBe('europe-west4');
    expect(await requestOf(id)).toMatchObject({
      zones: ['europe-west4-a', 'europe-west4-b'],
      resources: { bootDisk: { size: '77 GB' } },
      timeout: '90m',
      network: { privateAddress: 'false' },
    });
    expect((await get(id)).logs[0].system_logs.join()).not.toContain('Warning');
  });

  test('noAddress gets the network default, but never in place of a named one', async () => {
    const task = { ...TRIVIAL, resources: { backend_parameters: { noAddress: 'true' } } };
    const { id, state } = await run(task);
    expect([state, (await requestOf(id)).network]).toMatchObject([
      'COMPLETE',
      { network: 'default', subnetwork: 'default' },
    ]);
    const named = clientOf(appOn(session, 'local', { defaults: { network: { network: 'company' } } }));
    expect((await named.run(task)).logs[0].system_logs[0]).toMatch(
      /^INCOMPLETE_NETWORK.*network.subnetwork \(by serve --defaults\)/,
    );
  });

  test('a fix names the backend parameter, which takes the size that it suggests', async () => {
    const sized = (size: string) =>
      run({ ...TRIVIAL, resources: { backend_parameters: { boot_disk_gb: size } } });
    expect((await sized('big')).logs[0].system_logs[0]).toMatch(
      /parameters.boot_disk_gb cannot be "big".*"200 GB"/,
    );
    expect((await sized('200 GB')).state).toBe('COMPLETE');
  });

  test("the server's flags fill what a task leaves out", async () => {
    const file = join(
      tempFolder({
        'd.yaml': 'regions: [us-west1]\ngroup: { parallelism: 5 }\nresources: { cpus: 4, memory: 9 GB }',
      }),
      'd.yaml',
    );
    const filling = clientOf(
      appOn(session, 'local', { defaults: readDefaults({ group: 'g', label: ['team=a'], defaults: file }) }),
    );
    const request = await requestOf(
      await filling.create({ ...TRIVIAL, resources: { cpu_cores: 2, zones: ['us-east4-a'] } }),
    );
    expect(request).toMatchObject({
      group: { name: 'g', parallelism: '5' },
      labels: { team: 'a', api: 'tes' },
      resources: { cpus: 2, memory: '9 GB' },
    });
    expect([request.regions, request.zones]).toEqual([undefined, ['us-east4-a']]);
  });
});

test.each([
  ['main.align', 'main.align'],
  ['align-3-0-CyDsf0uNOwH7', 'align'],
  ['snakejob.align.17.sh', 'align'],
  ['SAREK:ALIGN (tumour (2))', 'SAREK:ALIGN'],
])('a task named %j is of the kind of its step, %s', async (name, step) => {
  expect((await requestOf(await create({ ...TRIVIAL, name }))).kind).toBe(`${step} in debian`);
});

test("an executor without a workdir starts in its image's own", async () => {
  const id = await create({ executors: [sh('true'), sh('true', { workdir: '/tmp/x/..' })] });
  const { job } = (await call('/v1/plan', await requestOf(id))).body;
  const steps = job.taskGroups[0].taskSpec.runnables.filter((step: any) =>
    step.displayName.startsWith('run'),
  );
  expect(steps.map((step: any) => /--workdir (\S+)/.exec(step.container.options)?.[1])).toEqual([
    undefined,
    '/tmp',
  ]);
});

test('a list is filtered by name, state and tags, and paged', async () => {
  const make = (name: string, tags: object, script = 'true') =>
    run({ name, tags, executors: [sh(script)] }).then(({ id }) => id);
  const [a, b, c] = [
    await make('list-a', { k: '1', j: 'x' }),
    await make('list-b', { k: '2' }, 'false'),
    await make('list-c', {}),
  ];
  const ids = async (query: string) =>
    (await list(`name_prefix=list-&${query}`)).tasks.map(({ id }: any) => id);
  expect(await ids('')).toEqual([c, b, a]);
  expect(await ids('tag_key=k')).toEqual([b, a]);
  expect(await ids('tag_key=k&tag_value=&tag_key=j&tag_value=x')).toEqual([a]);
  expect(await ids('tag_key=k&tag_value=2&view=FULL')).toEqual([b]);
  expect([
    await ids('state=EXECUTOR_ERROR'),
    await ids('state=SYSTEM_ERROR'),
    await ids('state=PAUSED'),
  ]).toEqual([[b], [], []]);
  expect((await call(`${BASE}/tasks?tag_value=1`)).status).toBe(400);
  const first = await list('name_prefix=list-&page_size=2');
  expect(first.tasks).toEqual([
    { id: c, state: 'COMPLETE' },
    { id: b, state: 'EXECUTOR_ERROR' },
  ]);
  expect(await list(`name_prefix=list-&page_size=1&page_token=${first.next_page_token}`)).toEqual({
    tasks: [{ id: a, state: 'COMPLETE' }],
  });
});

test.each<[object, string]>([
  [{}, 'executors'],
  [{ executors: [{ image: 'a', command: 'ls' }] }, 'executors.0.command'],
  [{ ...TRIVIAL, inputs: [{ path: '/a' }] }, 'inputs.0.url'],
  [{ ...TRIVIAL, inputs: [{ path: '/a', url: 's3://b/a' }] }, 'inputs.0.url'],
  [{ ...TRIVIAL, outputs: [{ path: '/out/*.txt', url: 'gs://lab/out' }] }, 'outputs.0.path_prefix'],
  [
    {
      ...TRIVIAL,
      outputs: ['.exitcode', '{a,b}'.repeat(40)].map((name) => ({
        path: `/work/${name}`,
        url: `gs://lab/${name}`,
      })),
    },
    'outputs.1.path',
  ],
  [
    { ...TRIVIAL, resources: { backend_parameters: { odd: '1' }, backend_parameters_strict: true } },
    'resources.backend_parameters',
  ],
])('%j is refused at %s', async (task, field) => {
  expect(await call(`${BASE}/tasks`, task)).toMatchObject({ status: 400, body: { errors: [{ field }] } });
});

describe('over a deployment', () => {
  const slow = clientOf(
    appOn(
      { ...session, store: { get: async () => undefined } as any, read: async () => undefined },
      'deployment',
    ),
  );

  test.each(['file:///data/a', '/data/a'])('%s is refused by name', async (url) => {
    const { body } = await slow.call(`${BASE}/tasks`, { ...TRIVIAL, outputs: [{ path: '/a', url }] });
    expect(body.errors).toMatchObject([
      { code: 'UNSUPPORTED_STORAGE', field: 'outputs.0.url', message: expect.stringContaining(url) },
    ]);
  });

  test('a poll does not fail in an outage, which whoever runs the server hears of once', async () => {
    const id = await create(TRIVIAL);
    const fail = () => Promise.reject(new Error('No answer.'));
    const down = appOn({ ...session, store: { get: fail } as any, read: fail }, 'deployment');
    for (const view of ['MINIMAL', 'FULL']) expect((await clientOf(down).get(id, view)).state).toBe('QUEUED');
    expect(down.warnings).toEqual([expect.stringContaining('No answer.')]);
    expect((await down.call(`${BASE}/tasks/mistyped`)).status).toBe(503);
  });

  test('a read does not wait for a slow store, log or result, and a late answer serves the next read', async () => {
    const { id } = await run({ executors: [sh('exit 3')] });
    const task = await session.read(id);
    const never = () => new Promise(() => {});
    const read = () => new Promise((resolve) => setTimeout(resolve, 6000, task));
    const { get: slowly } = clientOf(
      appOn(
        {
          ...session,
          read,
          logs: { tail: never },
          objects: { list: () => ({ [Symbol.asyncIterator]: () => ({ next: never }) }) },
        } as any,
        'deployment',
      ),
    );
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const within5s = async () => {
      let answer: any;
      void slowly(id).then((body) => (answer = body));
      await vi.advanceTimersByTimeAsync(5000);
      return answer;
    };
    expect(await within5s()).toMatchObject({ state: 'QUEUED' });
    expect(await within5s()).toMatchObject({
      state: 'EXECUTOR_ERROR',
      logs: [{ logs: [{ exit_code: 3, stderr: expect.stringContaining('cannot be read') }] }],
    });
  });

  test('a task that is not recorded yet is QUEUED, and a mistyped id is not found', async () => {
    const id = await create(TRIVIAL);
    expect(await slow.get(id, 'MINIMAL')).toEqual({ id, state: 'QUEUED' });
    const mistyped = id.replace(/-(.)(?=[^-]*$)/, (_, digit) => (digit === '0' ? '-1' : '-0'));
    for (const action of ['', ':cancel'])
      expect((await slow.call(`${BASE}/tasks/${mistyped}${action}`, action ? '' : undefined)).status).toBe(
        404,
      );
  });
});

describe.skipIf(!findBubblewrap(process.env))('files at their paths (needs bubblewrap)', () => {
  test('executors share inputs and volumes, through their standard streams', async () => {
    const folder = tempFolder({ 'a b.txt': 'one\n', 'ref/x/y.txt': 'two\n' });
    const task = await run({
      volumes: ['/vol/'],
      inputs: [
        { url: `file://${folder}/a%20b.txt`, path: '/data/a.txt' },
        { url: `${folder}/ref`, path: '/data/ref', type: 'DIRECTORY' },
        { url: 'gs://lab/ignored', content: 'three\n', path: '/data/c.txt' },
      ],
      executors: [
        sh('cat - ref/x/y.txt c.txt', { workdir: '/data', stdin: '/data/a.txt', stdout: '/vol/all' }),
        { image: 'debian', command: ['tr', 'a-z', 'A-Z'], stdin: '/vol/all', stdout: '/out/loud.txt' },
      ],
      outputs: [{ url: 'gs://lab/loud.txt', path: '/out/loud.txt' }],
    });
    expect([task.state, exitCodes(task)]).toEqual(['COMPLETE', [0, 0]]);
    expect(readFileSync(join(buckets, 'lab/loud.txt'), 'utf8')).toBe('ONE\nTWO\nTHREE\n');
  });

  test("a task in Nextflow's manner gets its wildcards, undeclared folders and logs out, though it fails", async () => {
    const work = tempFolder({
      '.command.run': `set -e; mkdir qc deep index plots; mkdir -p x/y
        echo 1 | tee a.bam a.bai a.sam b1.txt b22.txt qc/r deep/c.vcf index/i plots/p.png plots/q.png r1.fq r3.fq s.tbi top.html x/y/z.html x/y/z.js
        echo 9 > .exitcode; exit 9`,
    });
    const file = (name: string) => ({ url: `${work}/${name}`, path: `/work/${name}`, type: 'FILE' });
    const pattern = (name: string) => ({
      url: work,
      path: `/work/${name}`,
      path_prefix: '/work',
      type: 'FILE',
    });
    const task = await run({
      inputs: [file('.command.run')],
      executors: [
        {
          image: 'debian',
          command: ['bash', '-o', 'pipefail', '-c', 'bash /work/.command.run 2>&1 | tee .command.log'],
          workdir: '/work',
        },
      ],
      outputs: [
        ...['.exitcode', '.command.log', 'qc', 'optional.txt', 'plots/p.png', 'r[12].fq', 's.{csi,tbi}'].map(
          file,
        ),
        { ...file('index'), type: 'DIRECTORY' },
        ...['*.{bam,bai}', 'b?.txt', './deep/*.vcf', '*.none', '**.html'].map(pattern),
      ],
    });
    expect([task.state, exitCodes(task)]).toEqual(['EXECUTOR_ERROR', [9]]);
    expect(readdirSync(work, { recursive: true, encoding: 'utf8' }).sort()).toEqual([
      '.command.log',
      '.command.run',
      '.exitcode',
      ...'a.bai a.bam b1.txt deep deep/c.vcf index index/i plots plots/p.png qc qc/r'.split(' '),
      ...'r1.fq s.tbi top.html x x/y x/y/z.html'.split(' '),
    ]);
  });

  /** A call as Cromwell sends it, whose script keeps the command's exit code in `rc`. */
  function cromwellCall(command: string, names: string[] = [], backend_parameters = {}) {
    const inside = '/cromwell-executions/call-a/execution';
    const folder = tempFolder({ 'execution/script': `cd ${inside}; (${command}); echo $? > rc` });
    const file = (name: string) => ({ path: `${inside}/${name}`, url: `${folder}/execution/${name}` });
    const sent = {
      inputs: [file('script')],
      outputs: ['rc', 'script', ...names].map(file),
      executors: [{ image: 'debian', command: ['/bin/bash', `${inside}/script`] }],
      resources: { backend_parameters: { internal_path_prefix: folder, ...backend_parameters } },
    };
    return { sent, folder, text: (name: string) => readFileSync(join(folder, name), 'utf8') };
  }

  test("a failure in Cromwell's rc fails the task, while Cromwell sees it complete and judges by that file", async () => {
    const { sent, text } = cromwellCall('echo kept > o.txt; exit 3', ['o.txt']);
    const task = await run(sent);
    expect([task.state, exitCodes(task), text('execution/rc'), text('execution/o.txt')]).toEqual([
      'COMPLETE',
      [0],
      '3\n',
      'kept\n',
    ]);
    expect((await session.read(task.id))!.events.at(-1)).toMatchObject({
      state: 'failed',
      exitCode: 3,
      reason: { code: 'SCRIPT_FAILED' },
    });
  });

  test("a failure of Cromwell's own script is an error, since it leaves no rc", async () => {
    const task = await run(cromwellCall('kill -TERM $$').sent);
    expect([task.state, exitCodes(task)]).toEqual(['EXECUTOR_ERROR', [143]]);
  });

  test('a call is not complete while an output is not uploaded, whatever its rc', async () => {
    const { sent, folder } = cromwellCall('touch o.txt; exit 1', ['o.txt']);
    sent.outputs[2]!.url = `${folder}/execution/script/o.txt`;
    const task = await run(sent);
    expect([task.state, task.logs[0].metadata.reason]).toEqual(['SYSTEM_ERROR', 'UPLOAD_FAILED']);
  });

  test('a call that lacked memory runs again with more, and nothing of its first attempt stays', async () => {
    const command = `mkdir out; [ $BATCHWRIGHT_ATTEMPT = 2 ] || { touch out/partial.bam; ${OUTGROW_512_MIB}; exit; }; touch out/whole.bam`;
    const { sent, folder, text } = cromwellCall(command, ['out']);
    mkdirSync(join(folder, 'execution/out'));
    writeFileSync(join(folder, 'execution/out/of-another'), '');
    const { id } = await run({ ...sent, resources: { ram_gb: 0.5 } });
    const { attempts, state } = (await session.read(id))!;
    expect([state, attempts[0]!.reason!.code, text('execution/rc')]).toEqual([
      'succeeded',
      'OUT_OF_MEMORY',
      '0\n',
    ]);
    expect(attempts[1]!.claimed!.memoryMib).toBeGreaterThan(attempts[0]!.claimed!.memoryMib);
    expect(readdirSync(join(folder, 'execution/out')).sort()).toEqual(['of-another', 'whole.bam']);
  });

  test("what is passed over of a WDL's runtime is said in the call's folder", async () => {
    const { sent, text } = cromwellCall('true', [], {
      nvidiaDriverVersion: '418',
      gpuType: 'nvidia-tesla-t4',
    });
    expect((await run(sent)).state).toBe('COMPLETE');
    expect(text('warnings.txt')).toMatch(/^.*"nvidiaDriverVersion".*\n.*one GPU.*gpuCount.*\n$/);
  });

  test('a URL or a path with ., .. or // in it names the file that it leads to', async () => {
    const names = ['./o.txt', 'o.txt', 'x/../p.txt', 'd//q.txt'];
    const outputs = names.map((name) => ({ path: `/w/${name}`, url: `gs://lab/dots/${name}` }));
    await run({ outputs, executors: [sh('cd /w; echo 1 | tee o.txt p.txt d/q.txt')] });
    expect(readdirSync(join(buckets, 'lab/dots'), { recursive: true, encoding: 'utf8' }).sort()).toEqual([
      'd',
      'd/q.txt',
      'o.txt',
      'p.txt',
    ]);
    const task = await run({ inputs: [outputs[0]], executors: [sh('grep 1 /w/o.txt')] });
    expect(task.state).toBe('COMPLETE');
    const beyond = await run({ ...TRIVIAL, outputs: [{ path: '/w/a', url: 'gs://lab/a/../../b' }] });
    expect(beyond.logs[0].system_logs[0]).toContain('outputs.0.url');
  });

  test('brackets are a wildcard with a prefix, and part of a name that the URL repeats', async () => {
    const folder = tempFolder();
    const task = await run({
      executors: [sh('cd /out; touch a.txt c.txt n1 "n[1]"')],
      outputs: [
        { path: '/out/[ab].txt', path_prefix: '/out', url: folder },
        { path: '/out/n[1]', url: `${folder}/n[1]` },
      ],
    });
    expect([task.state, readdirSync(folder).sort()]).toEqual(['COMPLETE', ['a.txt', 'n[1]']]);
  });

  test("a failed task's last words are not lost among the copying of its outputs", async () => {
    const outputs = Array.from({ length: 60 }, (_, at) => ({
      path: `/out/${at}`,
      url: `gs://lab/many/${at}`,
    }));
    const task = await run({
      outputs,
      executors: [sh('cd /out; touch $(seq 0 59); echo why >&2; exit 125')],
    });
    expect(task.logs[0].logs[0].stderr).toMatch(/^why\n/);
    expect(task.logs[0].logs[0].stderr).not.toMatch(/copying|custom/);
  });

  test('a missing input is named as it was sent', async () => {
    const url = join(tempFolder(), 'gone.txt');
    const task = await run({ ...TRIVIAL, inputs: [{ url, path: '/in/a' }] });
    expect([task.state, exitCodes(task)]).toEqual(['SYSTEM_ERROR', []]);
    expect(task.logs[0].system_logs[0]).toMatch(new RegExp(`^MISSING_INPUT: .*${url}`));
    expect(task.logs[0].system_logs[0]).not.toMatch(/this-machine|TES_INPUT/);
  });

  test('a gather takes 300 files', async () => {
    const names = Array.from({ length: 300 }, (_, at) => `call-scatter/shard-${at}/execution/part.txt`);
    const folder = tempFolder(Object.fromEntries(names.map((name) => [name, 'x\n'])));
    writeFileSync(join(folder, 'count'), 'stale');
    const task = await run({
      inputs: names.map((name) => ({
        url: join(folder, name),
        path: `/cromwell-executions/in/${name}`,
        description: name,
      })),
      executors: [
        sh('find /cromwell-executions/in -type f | wc -l', { stdout: '/cromwell-executions/count' }),
      ],
      outputs: [{ url: join(folder, 'count'), path: '/cromwell-executions/count' }],
    });
    expect(task.state, task.logs[0].system_logs[0]).toBe('COMPLETE');
    expect(readFileSync(join(folder, 'count'), 'utf8').trim()).toBe('300');
  });
});

describe("the log's outputs", () => {
  const logOf = async (id: string, objects = session.objects, view = 'FULL') =>
    (await clientOf(appOn({ ...session, objects })).get(id, view)).logs[0];
  const ranWith = async (script: string, outputs: object[]) =>
    (await run({ executors: [{ image: 'ubuntu', command: ['sh', '-c', script] }], outputs })).id;

  test('are the files that the task uploaded, less those that Cromwell cannot read', async () => {
    const root = tempFolder({ 'lab/d/old': 'of an earlier task' });
    const id = await ranWith(
      `cd /out; mkdir -p d/e w/x.txt; printf one > one; printf 12345 > big; printf f > 'd/e/f g'
      cd w; touch a.txt .b.txt c.csv x.txt/y`,
      [
        { path: '/out/one', url: `${root}/lab/one` },
        { path: '/out/d', url: `file://${root}/lab/d`, type: 'DIRECTORY' },
        ...['big', 'none'].map((name) => ({ path: `/out/${name}`, url: `gs://lab/${name}` })),
        { path: '/out/w/[!c]*.tx?', path_prefix: '/out/w', url: 'gs://lab/w' },
      ],
    );
    const enlarged: any = {
      list: session.objects.list.bind(session.objects),
      read: async (url: string) =>
        Buffer.from(
          Buffer.from((await session.objects.read(url))!)
            .toString()
            .replace('"size":5,', `"size":${2 ** 31},`),
        ),
    };
    const log = await logOf(id, enlarged);
    expect(log.outputs.map(Object.values)).toEqual([
      [`${root}/lab/one`, '/out/one', '3'],
      [`file://${root}/lab/d/e/f%20g`, '/out/d/e/f g', '1'],
      ['gs://lab/w/a.txt', '/out/w/a.txt', '0'],
      ['gs://lab/w/x.txt/y', '/out/w/x.txt/y', '0'],
    ]);
    expect(log.system_logs.filter((line: string) => line.includes('output'))).toEqual([
      expect.stringContaining('/out/none is missing'),
      expect.stringMatching(/lab.big .* 2147483648 bytes/),
    ]);
    expect((await logOf(id, enlarged, 'BASIC')).outputs).toEqual(log.outputs);
  });

  test('are unknown, and the task is still read, without its result', async () => {
    const id = await ranWith('true', [{ path: '/out', url: 'gs://lab/many/' }]);
    const log = await logOf(id, new MemoryObjects());
    expect([log.outputs, log.system_logs.at(-1)]).toEqual([[], expect.stringContaining('no result')]);
  });
});
