import { join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, it, onTestFinished } from 'vitest';
import { dsub } from '../../scripts/dsub/dsub.ts';
import { withDsubFlags } from '../../scripts/dsub/flags.ts';
import { findBubblewrap } from '../../scripts/local/batch/runtimes/choose.ts';
import { Rig } from '../client/rig.ts';
import { jsonLines, runCli, tempFolder } from '../support/cli.ts';
import { startDev } from '../support/dev.ts';
import { filesOf, readBlocks, runShell } from '../support/docs.ts';
import { describeWithEmulators } from '../support/emulators.ts';
import { filesIn } from '../support/local-batch.ts';
import { startStorage } from '../support/storage.ts';

const hasBubblewrap = Boolean(findBubblewrap(process.env));

async function dryRun(line: string, files: Record<string, string | Uint8Array> = {}) {
  const cwd = tempFolder(files);
  const { url } = await startStorage({ buckets: cwd });
  const outcome = await runShell(`batchwright dsub --dry-run ${line}`, {
    cwd,
    env: { STORAGE_EMULATOR_HOST: url, FIRESTORE_EMULATOR_HOST: new URL(url).host },
  });
  return { ...outcome, cwd, requests: jsonLines(outcome.stdout) };
}

describe('the translation', () => {
  it("gives each of dsub's flags its field, in a request that plans", async () => {
    const { requests, stdout, stderr } =
      await dryRun(`--provider google-batch --project my-project --image python:3 \\
      --command '/usr/bin/sort -u' --user Ann.Lee --env A=1.10 B=x=y --env --env C --label team=a \\
      --min-cores 4 --min-ram 7.5 --disk-size 300 --disk-type pd-ssd --boot-disk-size 40 --timeout 1w \\
      --accelerator-type nvidia-tesla-t4 --accelerator-count 2 --preemptible 2 --retries 3 --location us-east1 \\
      --zones us-central1-a us-central1-b --network lab --subnetwork batch --use-private-address \\
      --user-project payer-1 --after first NO_JOB --poll-interval 5 --input gs://b/k=v gs://b/y`);
    expect(requests).toMatchObject([
      {
        id: expect.stringMatching(/^sort--ann-lee--\d{6}-\d{6}-\w+$/),
        group: requests[0].id,
        image: 'python:3',
        env: { A: '1.10', B: 'x=y', C: '' },
        inputs: {
          INPUT_0: { url: 'gs://b/k=v', path: '/mnt/data/input/gs/b/k=v' },
          INPUT_1: { url: 'gs://b/y' },
        },
        labels: { team: 'a', 'job-name': 'sort', 'user-id': 'ann-lee' },
        resources: {
          cpus: '4',
          memory: '7.5 GB',
          disk: { size: '300 GB', type: 'pd-ssd' },
          bootDisk: { size: '40 GB' },
        },
        retry: { attempts: 3, spotAttempts: 2, onDemandFallback: true },
        timeout: '7d',
        zones: ['us-central1-a', 'us-central1-b'],
        network: { network: 'lab', subnetwork: 'batch', privateAddress: true },
        billingProject: 'payer-1',
        after: ['first'],
      },
    ]);
    expect(stderr).toContain('--poll-interval is not needed');
    expect(jsonLines((await runCli(['plan', '--json', '-'], { input: stdout })).stdout)).toMatchObject([
      {
        ok: true,
        provisioning: 'spot',
        job: {
          allocationPolicy: {
            instances: [{ policy: { accelerators: [{ type: 'nvidia-tesla-t4', count: 2 }] } }],
          },
        },
      },
    ]);
  });

  it.each([
    ['--min-cores 900', /--min-cores: .*\n.*Set --min-cores to \d+/],
    [
      '--machine-type c4-standard-4 --disk-type pd-standard',
      /--disk-type: .*\n.*--disk-type to "hyperdisk-balanced"/,
    ],
    [
      '--machine-type n1-standard-4 --accelerator-type nvidia-l4 --tasks t.tsv',
      /--accelerator-type: .*\n.*Remove --machine-type/,
    ],
  ])('refuses %s in a dry run too, by its flags', async (words, message) => {
    const { status, stderr } = await dryRun(`--command true ${words}`, { 't.tsv': '--env N\n1\n2' });
    expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
    expect(stderr).not.toContain('resources.');
  });

  it('gives a private address the default network, and takes a size as a fix names it', async () => {
    const { status, requests } = await dryRun('--command true --use-private-address --min-ram "15 GiB"');
    expect(status).toBe(0);
    expect(requests).toMatchObject([
      { network: { network: 'default', subnetwork: 'default' }, resources: { memory: '15 GiB' } },
    ]);
  });

  it('takes a flag that is cut short', async () => {
    const { requests } = await dryRun('--command true --region us-east1 --disk-s=50 --input A=gs://b/a');
    expect(requests).toMatchObject([
      { regions: ['us-east1'], resources: { disk: { size: '50 GB' } }, inputs: { A: { url: 'gs://b/a' } } },
    ]);
  });

  const rows = 'N\t--output OUT\r\n007\tgs://b/1\r\n\r\nx, y\tgs://b/2\r\n\tgs://b/3\r\n';

  it.each([
    ['t.tsv 2', ['2']],
    ['t.tsv 2-', ['2', '3']],
    ['gs://b/t.tsv 1-2', ['1', '2']],
    ['t.tsv --skip', ['1', '3']],
  ])('--tasks %s gives the rows %j under their own numbers, and a join', async (words, numbers) => {
    const files = {
      't.tsv': Buffer.from(`\uFEFF${rows}`, 'utf16le'),
      'b/t.tsv': rows,
      'b/2': '',
      'b/30': '',
    };
    const { requests } = await dryRun(`--command true --logging gs://b/run.log --tasks ${words}`, files);
    const { id, after } = requests.pop();
    expect(after).toEqual(numbers.map((n) => `${id}/${n}`));
    expect(requests.map(({ id, env }) => [id, env.N, env.DSUB_LOG])).toEqual(
      numbers.map((n) => [`${id}/${n}`, ['007', 'x, y', ''][Number(n) - 1], `run.${n}`]),
    );
  });

  it('packs many rows into a few arrays', async () => {
    const { requests } = await dryRun('--command true --tasks t.tsv', {
      't.tsv': `--env N\n${'1\n'.repeat(1002)}`,
    });
    expect(requests.map(({ array, after }) => (array ?? after).length)).toEqual([
      200, 200, 200, 200, 200, 2, 6,
    ]);
  });

  it.each([
    ['--block-external-network', 'cannot honour --block-external-network'],
    ['--min-ram lots', /^--min-ram: /],
    ['--boot-disk-size big', /^--boot-disk-size: /],
    ['--input IN=/home/me/file', /^--input IN: /],
    ['--output OUT=gs://b/folder/', 'Use --output-recursive'],
    ['--output-recursive OUT=gs://b/run[1]', 'has a wildcard'],
    ['--output DSUB_LOGS=gs://b/x --logging gs://b/l', '--logging uses that name'],
    ['--min 2', "unknown option '--min'"],
    ['--logging gs://b/{job}.log', '{job} is unknown'],
    ['--tasks t.tsv --env N=1', 't.tsv, line 2: --env N: that name is given twice'],
    ['--tasks t.tsv 4-', 'no row in the range 4-'],
    ['--tasks bad.tsv', 'bad.tsv, line 3: --input IN: '],
    ['--tasks title.tsv', /line 1: a title or a comment stands above the headings, which are on line 3/],
    ['--tasks hash.tsv', 'hash.tsv, line 3: the row starts with #'],
    ['--label user-id=bob', '--label user-id: dstat and ddel find tasks by that label'],
  ])('refuses %s', async (words, message) => {
    const files = {
      't.tsv': rows,
      'bad.tsv': '--input IN\ngs://b/a\ns3://b/a\n',
      'title.tsv': `Samples\n\n${rows}`,
      'hash.tsv': '--env N\n"#ff0000"\n#liver2\n',
    };
    const folder = tempFolder(files);
    const command = withDsubFlags(new Command(), () => {})
      .exitOverride()
      .configureOutput({ writeErr() {} });
    const args = `--dry-run --command true ${words}`
      .split(' ')
      .map((word) => (word in files ? join(folder, word) : word));
    await expect(async () =>
      dsub(command.parse(args, { from: 'user' }).opts(), new Rig().session),
    ).rejects.toThrow(message);
  });
});

it.skipIf(!hasBubblewrap)(
  "a script sees dsub's folders, and each attempt leaves its logs (needs bubblewrap)",
  async () => {
    const script = `#!/bin/sh\r
echo "$0 $PWD $TMPDIR $IN $TREE $REF $OUT $FOLDER"\r
echo 'END_OF_SCRIPT' >/dev/null; echo "it's $log" >&2; [ $BATCHWRIGHT_ATTEMPT = 2 ] || exit 3\r
cat $IN $TREE/sub/b $REF/c > "\${OUT%/*}/all.txt"; printf - > "\${OUT%/*}/not.bin"; printf d > $FOLDER/d\r\n`;
    const files = { 'my job.sh': script, 'in/a.txt': 'a', 'in/tree/sub/b': 'b', 'ref/c': 'c' };
    const { stdout, cwd } = await dryRun(
      `--script 'my job.sh' --input 'IN=gs://in/*.txt' --input-recursive TREE=gs://in/tree --mount REF=gs://ref \\
      --output 'OUT=gs://out/*.txt' --output-recursive FOLDER=gs://out/folder --env log=mine --retries 1 \\
      --logging 'gs://out/{job-name}/{task-attempt}/run.log'`,
      files,
    );
    const run = await runCli(['run', '-', '--buckets', '.'], { cwd, input: stdout });
    expect(run).toMatchObject({ status: 0, stdout: expect.stringMatching(/exit code 3[^]*\| it's mine/) });

    const paths = `script/my job.sh|workingdir|tmp|input/gs/in/*.txt|input/gs/in/tree|mount/gs/ref|output/gs/out/*.txt|output/gs/out/folder`;
    const line = `${paths
      .split('|')
      .map((path) => `/mnt/data/${path}`)
      .join(' ')}\n`;
    const logs = (attempt: number) => ({
      [`my job/${attempt}/run.log`]: expect.stringMatching(/^(?=[^]*workingdir)[^]*it's mine/),
      [`my job/${attempt}/run-stdout.log`]: line,
      [`my job/${attempt}/run-stderr.log`]: "it's mine\n",
    });
    expect(filesIn(join(cwd, 'out'))).toEqual({ 'all.txt': 'abc', 'folder/d': 'd', ...logs(1), ...logs(2) });
  },
);

it.skipIf(!hasBubblewrap)(
  '--provider local runs on local files, for dstat and --after to find (needs bubblewrap)',
  async () => {
    const cwd = tempFolder();
    const script = `${readBlocks('docs/dsub.md', 'sh')[2]!.text}
    BAD=$(batchwright dsub --provider local --input IN=out/hello.txt --command 'grep -q hello $IN && exit 3') || echo failed
    batchwright dsub --provider local --after "$BAD" --command true || batchwright dstat --provider local --status '*' --summary`;
    const { stdout, stderr } = await runShell(script, { cwd, env: { XDG_STATE_HOME: join(cwd, 'state') } });
    expect(filesIn(join(cwd, 'out')), stderr).toEqual({ 'hello.txt': 'hello\n' });
    expect(stderr).toContain('exit code 3');
    expect(stdout).toMatch(/failed\nNO_JOB\n[^]*\ngrep +FAILURE +1\necho +SUCCESS +1\n/);
  },
);

it('skips the tasks whose outputs exist, and names an object that is missing', async () => {
  const rows = ['--output OUT', 'gs://b/d/a+*.bam', 'gs://b/d/*.bai', 'gs://b/d/a+1', 'gs://b/d/a+1.bam'];
  const files = { 'b/t.tsv': rows.join('\n'), 'b/d/a+1.bam': '' };
  const { requests } = await dryRun('--command true --skip --tasks gs://b/t.tsv', files);
  expect(requests.flatMap(({ outputs }) => outputs?.OUT.url ?? [])).toEqual([
    'gs://b/d/*.bai',
    'gs://b/d/a+1',
  ]);
  expect((await dryRun('--script gs://b/gone')).stderr).toContain('Cannot read gs://b/gone');
});

describeWithEmulators('docs/dsub.md', () => {
  it.skipIf(!hasBubblewrap)(
    'scatters, gathers, skips and stops after a failure (needs bubblewrap)',
    async () => {
      const reads = { 'buckets/lab/reads/one.txt': 'a\n', 'buckets/lab/reads/two.txt': 'a\nb\n' };
      const cwd = tempFolder({ ...filesOf('docs/dsub.md'), ...reads });
      const dev = await startDev({ cwd, args: ['--buckets', 'buckets'] });
      onTestFinished(() => dev.stop());
      const run = (text: string) => runShell(text, { cwd, env: dev.env });

      const { status, stdout, stderr } = await run(readBlocks('docs/dsub.md', 'sh')[0]!.text);
      expect(status, stderr).toBe(0);
      expect(filesIn(join(cwd, 'buckets/lab'))).toMatchObject({
        'all.txt': 'one 1\ntwo 2\n',
        [`logs/${stdout.trim()}.log`]: '',
      });

      const [skipped, failed, refused] = await Promise.all([
        run('batchwright dsub --tasks tasks.tsv --command false --skip'),
        run(
          'ID=$(batchwright dsub --command "exit 7" --wait) || batchwright dsub --command true --after "$ID"',
        ),
        run('batchwright dsub --command true --machine-type n9-huge-1'),
      ]);
      expect(skipped).toMatchObject({ status: 0, stdout: 'NO_JOB\n' });
      expect(failed).toMatchObject({
        status: 1,
        stdout: 'NO_JOB\n',
        stderr: expect.stringContaining('exit code 7'),
      });
      expect(refused).toMatchObject({
        status: 1,
        stdout: '',
        stderr: expect.stringMatching(/--machine-type: .*n9-huge-1/),
      });

      const nap = await run(readBlocks('docs/dsub.md', 'sh')[1]!.text);
      expect(nap.stdout, nap.stderr).toMatch(
        /^Job Name +Status +Last Update\n[- ]+\nnap [^]*\n1 job deleted\n[^]*"CANCELED"/,
      );
    },
  );
});
