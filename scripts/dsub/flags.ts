/** The command lines of dsub, dstat and ddel, as of its version 0.5. */
import { Option, type Command } from 'commander';
import { wholeNumberFrom, withServerFlags } from '../terminal/flags.ts';

export const STATUSES = ['RUNNING', 'SUCCESS', 'FAILURE', 'CANCELED'] as const;
/** dstat and ddel find a task by these, and show them as fields of its row. */
export const OWN_LABELS = new Set(['job-id', 'job-name', 'user-id', 'task-id']);
const FORMATS = ['text', 'json', 'yaml', 'provider-json'] as const;

export interface ProviderFlags {
  provider?: string;
  project?: string;
  server?: string;
  team?: string;
  credentialsFile?: string;
}

export interface LookupFlags extends ProviderFlags {
  jobs?: string[];
  tasks?: string[];
  users?: string[];
  age?: string;
  label: string[];
}

export interface DstatFlags extends LookupFlags {
  names?: string[];
  attempts?: string[];
  status?: string[];
  limit?: number;
  full?: boolean;
  summary?: boolean;
  format?: (typeof FORMATS)[number];
  wait?: boolean;
  pollInterval: number;
}

export interface DsubFlags extends ProviderFlags {
  command?: string;
  script?: string;
  image?: string;
  name?: string;
  user?: string;
  env: string[];
  label: string[];
  input: string[];
  inputRecursive: string[];
  output: string[];
  outputRecursive: string[];
  mount: string[];
  tasks?: string[];
  logging?: string;

  machineType?: string;
  minCores?: string;
  minRam?: string;
  cpuPlatform?: string;
  diskSize: string;
  diskType?: string;
  bootDiskSize?: string;
  bootDiskImage?: string;
  acceleratorType?: string;
  acceleratorCount?: number;
  installGpuDrivers?: string | true;
  preemptible?: number | true;
  timeout?: string;

  location?: string;
  regions?: string[];
  zones?: string[];
  network?: string;
  subnetwork?: string;
  usePrivateAddress?: boolean;
  serviceAccount?: string;
  userProject?: string;
  buckets?: string;
  containers?: boolean;

  dryRun?: boolean;
  wait?: boolean;
  summary?: boolean;
  retries?: number;
  after?: string[];
  skip?: boolean;
  uniqueJobId?: boolean;
}

/** These flags would change what a task may do, so they are never passed over. */
const REFUSED = {
  '--block-external-network': 'Use --use-private-address, in a network with no route to the internet.',
  '--scopes <scope...>': "Limit the task by its service account's roles.",
  '--ssh': 'Use `gcloud compute ssh` on the running VM.',
};

/** These flags change nothing that a task does. */
const IGNORED = {
  '--poll-interval <seconds>': 'events arrive as they happen',
  '--log-interval <time>':
    'log files are written when an attempt ends, and `batchwright logs` shows them sooner',
  '--nvidia-driver-version <version>': 'Batch chooses the driver',
  '--enable-stackdriver-monitoring': "a task's use of memory and CPU is in its last event",
};

/** A list that may be empty, and whose flag may be repeated. */
const words = (flags: string, description: string) =>
  new Option(flags, description)
    .argParser((word: string | string[], earlier: string[]) => earlier.concat(word))
    .preset([])
    .default([], 'none');

const longName = (flags: string) => flags.replace(/ .*/, '');

/** dsub takes any start of a flag that no other flag has, and scripts do say --region and --zone. */
function inFull(word: string, options: readonly Option[]): string {
  return word.replace(/^--[a-z-]+(?==|$)/, (start) => {
    const [only, other] = options.filter(({ long }) => long?.startsWith(start));
    return (!other && only?.long) || start;
  });
}

function withProvider(command: Command): Command {
  const parse = command.parseOptions.bind(command);
  command.parseOptions = (args) => parse(args.map((word) => inFull(word, command.options)));
  const providers = ['google-batch', 'google-cls-v2', 'google-v2', 'local'];
  return withServerFlags(command.optionsGroup('Where:'))
    .addOption(
      new Option('--provider <name>', 'local is this machine, and the others mean Batch').choices(providers),
    )
    .option('--project <id>', "the deployment's project (default: $GOOGLE_CLOUD_PROJECT)")
    .option('--credentials-file <file>', "a service account's key, with which to connect");
}

/** `note` hears of each flag that is passed over. */
export function withDsubFlags(command: Command, note: (text: string) => void): Command {
  withProvider(command)
    .option('--buckets <dir>', 'with the provider local, the folder that stands for Cloud Storage')
    .option('--containers', 'with the provider local, run each task in its image')
    .optionsGroup('What to run:')
    .option('--command <text>', 'commands for bash')
    .option('--script <file>', 'a script, on this machine or at gs://')
    .option('--image <image>', 'the container image (default: ubuntu:22.04)')
    .option('--name <name>', "the job's name (default: the script's, or the command's first word)")
    .addOption(words('--env [name=value...]', 'variables'))
    .addOption(words('--label [name=value...]', 'labels'))
    .addOption(words('--input [name=url...]', 'files to copy in'))
    .addOption(words('--input-recursive [name=url...]', 'folders to copy in'))
    .addOption(words('--output [name=url...]', 'files to copy out'))
    .addOption(words('--output-recursive [name=url...]', 'folders to copy out'))
    .addOption(words('--mount [name=url...]', 'buckets to mount, read-only'))
    .option('--tasks <file...>', 'a TSV file with a task in each row; then, to pick rows, M or M- or M-N')
    .option('--logging <url>', 'a gs:// folder for log files, or a name that ends in .log')
    .optionsGroup('The machine:')
    .option('--machine-type <type>', 'a machine type (default: the cheapest that fits)')
    .option('--min-cores <count>', 'vCPUs (default: 1)')
    .option('--min-ram <gb>', 'memory (default: 3.75)')
    .option('--cpu-platform <platform>', 'that CPU platform, or a newer one')
    .option('--disk-size <gb>', 'the disk at /mnt/data', '200')
    .option('--disk-type <type>', "that disk's type")
    .option('--boot-disk-size <gb>', "the boot disk's size")
    .option('--boot-disk-image <image>', "the VM's operating system")
    .option('--accelerator-type <type>', "the GPUs' type")
    .option('--accelerator-count <count>', 'how many GPUs (default: 1)', wholeNumberFrom(0))
    .option('--install-gpu-drivers [true-or-false]', 'whether Batch installs drivers')
    .option('--preemptible [attempts]', 'use Spot VMs: always, or for so many attempts', wholeNumberFrom(0))
    .option('--timeout <time>', 'the limit on one attempt, in s, m, h, d or w')
    .optionsGroup('Place and identity:')
    .option('--location <region>', "the region, without --regions or --zones (default: the deployment's)")
    .option('--regions <region...>', 'where tasks may run')
    .option('--zones <zone...>', 'where tasks may run, in place of --regions')
    .option('--network <name>', 'the network')
    .option('--subnetwork <name>', 'the subnetwork')
    .option('--use-private-address', 'give the VMs no external address')
    .option('--service-account <email>', 'the account that tasks run as')
    .option('--user-project <id>', 'pays for requester-pays buckets')
    .option('-u, --user <name>', "the user in the job's id and labels (default: you)")
    .optionsGroup('Control:')
    .option('--dry-run', 'print the requests as JSON Lines, and submit nothing')
    .option('--wait', 'wait for the tasks, and exit with 1 unless all succeed')
    .option('--summary', 'with --wait, print counts in place of events')
    .option('--retries <count>', 'further tries of a task whose script fails', wholeNumberFrom(0))
    .option('--after <id...>', 'first wait for these jobs to succeed')
    .option('--skip', 'leave out the tasks whose outputs all exist')
    .option('--unique-job-id', "make the job's id 32 random characters");

  for (const [flags, fix] of Object.entries(REFUSED)) {
    const name = longName(flags);
    command
      .addOption(new Option(flags).hideHelp())
      .on(`option:${name.slice(2)}`, () => command.error(`error: Batchwright cannot honour ${name}. ${fix}`));
  }
  for (const [flags, why] of Object.entries(IGNORED)) {
    const name = longName(flags);
    command
      .addOption(new Option(flags).hideHelp())
      .on(`option:${name.slice(2)}`, () => note(`${name} is not needed: ${why}.`));
  }
  return command;
}

/** The flags that choose tasks, for `ddel` and `dstat`. */
export function withLookupFlags(command: Command, needsJobs: boolean): Command {
  return withProvider(command)
    .option('--location <region>', 'not needed, since a deployment knows its jobs in every region')
    .optionsGroup('Which tasks:')
    .addOption(new Option('-j, --jobs <id...>', "these jobs, or '*' for all").makeOptionMandatory(needsJobs))
    .option('-t, --tasks <number...>', 'these tasks of a job with --tasks')
    .option('-u, --users <name...>', "those of these users, or '*' for all (default: you)")
    .option('--age <age>', 'those created within so many s, m, h, d or w')
    .addOption(words('--label [name=value...]', 'those with all these labels'));
}

export function withDstatFlags(command: Command): Command {
  return withLookupFlags(command, false)
    .option('-n, --names <name...>', 'jobs with these names')
    .option('--attempts <number...>', 'these attempts (default: the latest)')
    .addOption(
      new Option('-s, --status <status...>', 'tasks that stand so (default: RUNNING)').choices([
        ...STATUSES,
        '*',
      ]),
    )
    .option('--limit <count>', 'at most so many, or 0 for all', wholeNumberFrom(0))
    .optionsGroup('Output:')
    .option('-f, --full', 'print every field')
    .addOption(new Option('--summary', 'print counts by name and status').conflicts('full'))
    .addOption(new Option('--format <format>', 'default: text, or yaml with --full').choices(FORMATS))
    .option('--wait', 'print again and again, until none is running')
    .option('--poll-interval <seconds>', 'the pause in between', wholeNumberFrom(1), 10);
}
