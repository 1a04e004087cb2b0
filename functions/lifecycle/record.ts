// A task's record. Its times are milliseconds since 1970.
import { z } from 'zod';
import type { BatchJob, JobRef } from '../batch.ts';
import {
  isTerminal,
  reasonSchema as reason,
  senderSchema,
  stateSchema,
  statusEventSchema,
  stored,
  variablesSchema,
  vmSchema,
} from './events.ts';
import { handoverSchema } from '../job/manifest.ts';
import { poolTermsSchema } from './pools/pool.ts';

export const MAX_ATTEMPTS = 50;
/** An attempt announces at most this many waits for a place, and as many for a VM. That bounds the record. */
export const MAX_WAITS = 6;

const [text, number, flag] = [z.string(), z.number(), z.boolean()];
const { provisioning } = vmSchema.shape;
const { usage, files } = statusEventSchema.shape;
const handover = stored(handoverSchema.shape).optional();
export const sizeSchema = stored({ cpus: number, memoryMib: number });

/** One Batch job. The attempt is stored before its job is created. */
const attemptSchema = vmSchema.extend({
  number,
  jobId: text,
  series: text.optional(),
  vcpus: number.optional(),
  memoryMib: number.optional(),
  /** These are set only where the task runs on several VMs, which lie in one zone. */
  nodes: number.optional(),
  zone: text.optional(),
  /** The first node that was seen to fail, for which the job is cancelled. */
  failedNode: number.optional(),
  /** What each item or node claims of its VM, and whether that is less than the request asked for. */
  claimed: sizeSchema.optional(),
  rightSized: flag.optional(),
  smallerDisk: flag.optional(),
  onDemandHourlyUsd: number.optional(),
  reserved: flag,
  rulebook: text,
  /** The version of the renewed prices that it was planned by. */
  prices: text.optional(),
  notes: z.array(text),
  /** The items that the job runs, in the order of Batch's task index. */
  items: z.array(number),
  /** The most items that run at once. */
  parallelism: number.optional(),
  /** The task's group and pools. The job is created only once it holds a place in each that limits it. */
  pools: z.array(poolTermsSchema).optional(),
  /** A place is held until the attempt ends. Release 0.2 also wrote `running`, and `freed` once it was paid for. */
  place: z.enum(['wanted', 'held', 'running', 'freed']).optional(),
  /** Set once the attempt has had to wait for its place. */
  queue: stored({ replanned: flag.optional() }).optional(),
  /** The job runs only some of the items that are left. */
  isSlice: flag.optional(),
  /** How many of an array's items had not ended when they were last read. */
  unfinished: number.optional(),
  /** A pool's budget is spent, so no further item starts. With `stops`, the job is cancelled too. */
  paused: stored({ reason, stops: flag }).optional(),
  plannedAt: number,
  /** The job's creation is put off until this time. */
  createAfter: number.optional(),
  /** Until this is true, the job may or may not exist. */
  created: flag,
  uid: text.optional(),
  startedAt: number.optional(),
  /** The waits that were announced, so that each is announced once. */
  waits: z.array(text),
  /** The wait and the rulebook under which no other plan was found, so that the search is not repeated. */
  deadEnd: text.optional(),
  /** Since when Batch has not shown the job, or its tasks. */
  missingSince: number.optional(),
  /** Since when every try to read the job has failed. */
  unreadableSince: number.optional(),
  /** Since when the job has been asked to stop. */
  stoppingSince: number.optional(),
  /** Why the task waits no longer for this job's VM. */
  abandoned: reason.optional(),
  endedAt: number.optional(),
  /** The attempt ended without Batch confirming so, and a late job of its name must be stopped. */
  unconfirmed: flag.optional(),
  reason: reason.optional(),
  exitCode: number.optional(),
  /** Each container's own exit code, or null if it never finished. An array has none. */
  exitCodes: z.array(number.nullable()).optional(),
  usage,
  costUsd: number.nullable(),
  /** For each day, the VMs' billed seconds and the time in which they lie. */
  billed: z.array(stored({ from: number, to: number, seconds: number })).optional(),
  /** How many VMs the job had at its last check, and the seconds of their first minutes that were yet to come. */
  running: stored({ vms: number, at: number, prepaid: number }).optional(),
  /** Where only some items succeeded, their part of the cost. */
  succeededShare: number.optional(),
});

/** What an attempt's cost follows from. */
export const meteredSchema = attemptSchema
  .pick({
    jobId: true,
    hourlyUsd: true,
    costUsd: true,
    billed: true,
    running: true,
    plannedAt: true,
    startedAt: true,
    endedAt: true,
  })
  .strip();
export type Metered = z.infer<typeof meteredSchema>;

/** A task that is no array has one item. */
const itemSchema = stored({
  outcome: z.enum(['succeeded', 'failed']).optional(),
  /** The item's failures so far, oldest first. */
  failures: z.array(stored({ kind: text, exitCode: number.optional(), beforeScript: flag.optional() })),
  memoryGrowths: number,
  diskGrowths: number.optional(),
  /** The earlier run in which the item succeeded, where a rerun kept it. */
  keptFrom: number.optional(),
  /** What the item used and copied in its latest attempt. */
  usage,
  files,
  reason: reason.optional(),
  /** What the members before it wrote, beyond what all the items read. */
  handover,
});

/** What the lifecycle needs of the request, after the defaults of the rules that last planned it. */
const termsSchema = stored({
  labels: variablesSchema,
  outputs: variablesSchema,
  isArray: flag,
  isJoin: flag,
  queueTimeoutSeconds: number,
  maxCostUsd: number.optional(),
  group: stored({ name: text, parallelism: number.optional(), maxCostUsd: number.optional() }).optional(),
  /** Whose members the task runs, the submission that had them run, and in a part, each item's member. */
  pipeline: stored({
    id: text,
    since: number,
    items: z.array(text).optional(),
    followsMembers: flag.optional(),
  }).optional(),
  /** The key under which tasks learn from one another, a name for people, and whether this one learns. */
  kind: stored({ key: text, name: text, learns: flag }).optional(),
  retry: stored({
    attempts: number,
    exitCodes: z.array(number),
    spotAttempts: number,
    onDemandFallback: flag,
    memoryAttempts: number,
    diskAttempts: number,
  }).partial(),
});

/** An event has labels and a group of its own only where the task's have changed since. */
const storedEventSchema = statusEventSchema.omit({ version: true, taskId: true }).partial({ labels: true });

export const avoidSchema = stored({
  region: text,
  zone: text,
  series: text,
  machineType: text,
  acceleratorType: text,
  provisioning,
}).partial();

export const historySchema = stored({
  taskId: text,
  ...senderSchema.shape,
  run: number,
  state: stateSchema,
  /** Null while a cancel has arrived and its request has not. */
  requestHash: text.nullable(),
  nonce: text,
  /** When this run was recorded. */
  createdAt: number,
  /** Publish times, which put requests and cancels in the order that they were sent. */
  sentAt: number.optional(),
  restartSentAt: number.optional(),
  cancelSentAt: number.optional(),
  /** The latest messages with a higher run that were answered by a conflict. */
  turnedAway: z.array(text).optional(),
  /** Why the last of them was, if not for coming too early. */
  turnedAwayFor: reason.optional(),
  /** Earlier runs' jobs whose end Batch never confirmed. */
  unconfirmedJobs: z.array(stored({ region: text, id: text })).optional(),
  /** The runs that restarts replaced, each of which has a document of its own. */
  earlier: stored({
    runs: number,
    costUsd: number.nullable(),
    /** While a run has no items of its own, it passes on those that succeeded before it. */
    successes: z.array(stored({ item: number, hash: text, run: number })).optional(),
  }).optional(),
  /** The request asked to replace whatever is stored, so its publisher sends each restart in order. */
  isRerun: flag.optional(),
  terms: termsSchema,
  /** The ids in `after` that are not known to have succeeded. */
  pending: z.array(text),
  /** What the members before it wrote, once they have ended. */
  handover,
  items: z.array(itemSchema),
  attempts: z.array(attemptSchema),
  /** Set until the inputs have been looked at. */
  unseenInputs: stored({ lookAgainAt: number.optional() }).optional(),
  /** The size of the largest item's inputs, if all were seen. */
  inputBytes: number.optional(),
  /** What was noticed of the message and of the inputs, for the first attempt's notes. */
  firstNotes: z.array(text).optional(),
  /** What the runner passed over, for the terminal event. */
  resultNotes: z.array(text).optional(),
  /** What the inputs' size and retries changed, for every later attempt. */
  adjust: stored({
    memoryMib: number,
    provisioning,
    fullSize: flag,
    workingDiskGib: number,
    bootDiskGib: number,
  }).partial(),
  /** A new round forgets all but the causes that last. */
  avoid: z.array(avoidSchema.extend({ lasts: flag.optional() })),
  /** Which round through its plans the task is in, from the second on, and whether this one is on demand. */
  round: stored({ number, leftSpot: flag.optional() }).optional(),
  /** Since when the task has waited for a VM, across failovers. */
  queuedSince: number.optional(),
  /** The task's rank in pools' queues: the time at which it first wanted a place. */
  turn: text.optional(),
  /** Why the task is being cancelled, and the verified address of who asked. */
  cancelling: reason.extend({ by: text.optional() }).optional(),
  /** The outbox: this run's events. */
  events: z.array(storedEventSchema),
  lastSeq: number,
  /** Events up to this one are known to be published. The mark may lag. */
  sentSeq: number,
  endedAt: number.optional(),
  dependantsWoken: flag,
});

export type Attempt = z.infer<typeof attemptSchema>;
export type ItemRecord = z.infer<typeof itemSchema>;
export type Terms = z.infer<typeof termsSchema>;
export type StoredEvent = z.infer<typeof storedEventSchema>;
export type History = z.infer<typeof historySchema>;

export interface TaskRecord extends History {
  /** The request as sent. Null if it never came, or was unreadable or past the limits. */
  request: string | null;
  /** The job to create, kept only until it is known to exist. */
  job: BatchJob | null;
}

/** The names under which a task is followed and cancelled with others. A sheet may lie in a larger group. */
export function groupsOf({ terms: { group, pipeline } }: History): string[] {
  return [...new Set([group?.name ?? [], pipeline?.id ?? []].flat())];
}

export function hasEnded(record: History): boolean {
  return isTerminal(record.state);
}

/** A record is closed once its task has ended, its events are published and its dependants are woken. */
export function isClosed(record: History): boolean {
  return hasEnded(record) && record.sentSeq === record.lastSeq && record.dependantsWoken;
}

export function liveAttempt(record: History): Attempt | undefined {
  const attempt = record.attempts.at(-1);
  return attempt?.endedAt === undefined ? attempt : undefined;
}

/** What a task that has not ended needs next, and so what is to be observed. */
export function awaitedBy(record: History): 'dependencies' | 'inputs' | 'place' | 'creation' | 'job' {
  const attempt = liveAttempt(record);
  if (attempt) return attempt.place === 'wanted' ? 'place' : attempt.created ? 'job' : 'creation';
  return record.unseenInputs && record.pending.length === 0 && !record.cancelling ? 'inputs' : 'dependencies';
}

/** An attempt that a budget stopped is no try, and nor is an array's slice that ran. */
export const isTry = ({ paused, isSlice, startedAt }: Attempt): boolean =>
  !paused && !(isSlice && startedAt !== undefined);

/** The attempt's number among the tries, by which retries and failover go. */
export function tryNumber({ attempts }: Pick<History, 'attempts'>, { number }: Attempt): number {
  return number - attempts.slice(0, number - 1).filter((earlier) => !isTry(earlier)).length;
}

export function mostVms({ items, nodes, parallelism = Infinity }: Attempt): number {
  return nodes ?? Math.min(items.length, parallelism);
}

export function jobRef(attempt: Attempt): JobRef {
  return { region: attempt.region, id: attempt.jobId };
}

/** The jobs of this run and of earlier ones that were given up without Batch confirming their end. */
export function unconfirmedJobs({ unconfirmedJobs: earlier = [], attempts }: History): JobRef[] {
  return [...earlier, ...attempts.filter(({ unconfirmed }) => unconfirmed).map(jobRef)];
}

/** Flex-start and reservations exist to wait for one kind of VM in one location. */
export function waitsInPlace(vm: Pick<Attempt, 'provisioning' | 'reserved'>): boolean {
  return vm.reserved || vm.provisioning === 'flex-start';
}

export function queueDeadline(record: History, since: number): number {
  return since + record.terms.queueTimeoutSeconds * 1000;
}

export function totalCost(record: History): number | null {
  let total = 0;
  for (const { costUsd } of record.attempts) {
    if (costUsd === null) return null;
    total += costUsd;
  }
  return Number(total.toPrecision(6));
}

/** The cost of this run and of all earlier ones. */
export function costOfAllRuns(record: History): number | null {
  const [own, earlier = 0] = [totalCost(record), record.earlier?.costUsd];
  return own === null || earlier === null ? null : Number((own + earlier).toPrecision(6));
}
