import { isDeepStrictEqual } from 'node:util';
import { buildJob } from '../../job/build.ts';
import { hasNodes } from '../../job/containers.ts';
import { jobId, taskKey } from '../../job/job-id.ts';
import { machineTypeOf } from '../../job/vm.ts';
import { mostAtOnce } from '../../planner/needs/pools.ts';
import { kindOf, wantsHistory } from '../../planner/needs/usage.ts';
import { planRequest } from '../../planner/plan.ts';
import type { Avoid, Plan, PlanResult } from '../../planner/types.ts';
import { messageOf, type Reason, type Refusal } from '../../problem.ts';
import { rememberEach } from '../../remember.ts';
import { urlsOf } from '../../request/files.ts';
import { parseRequest, type ParsedRequest } from '../../request/parse.ts';
import { clip } from '../../request/scalars.ts';
import { containersOf, isJoin, type TaskRequest } from '../../request/types.ts';
import { counted } from '../../words.ts';
import { limitingPools } from '../pools/claim.ts';
import { type Attempt, type Terms, waitsInPlace, type History, type TaskRecord } from '../record.ts';
import { poolsOf } from './claims.ts';
import type { Context } from './context.ts';

/** What earlier attempts ask of the next plan. */
type Adjustments = Pick<History, 'adjust' | 'avoid'> & Partial<Pick<History, 'inputBytes' | 'nonce'>>;

export const PLANNER_FAILED = 'PLANNER_FAILED';

/** A run's nonce is random, so it serves as its lot, which then stays the same whenever the task is planned. */
const lotOf = (nonce: string) => Number.parseInt(nonce, 36) / 36 ** nonce.length;

async function planOnce(
  request: ParsedRequest,
  { adjust, avoid, inputBytes, nonce }: Adjustments,
  { rulebook, deployment, now, history }: Context,
): Promise<PlanResult> {
  // A retry's refusal is only quoted; a first one is the user's answer, and gets its computed fix.
  const brief = avoid.length > 0 || Object.keys(adjust).length > 0;
  try {
    return await planRequest(request, rulebook, {
      deployment,
      now,
      adjust,
      avoid,
      brief,
      history,
      inputBytes,
      lot: nonce === undefined ? undefined : lotOf(nonce),
      forJob: true,
    });
  } catch (error) {
    // Planning does no I/O, so another delivery would fail alike and the task would never end.
    const message = `Batchwright failed while planning this request: ${clip(messageOf(error), 300)}`;
    const fix = 'Show this to an admin. Once it is mended, submit the task with a higher run.';
    return { ok: false, errors: [{ code: PLANNER_FAILED, field: 'request', message, fix }] };
  }
}

const priceOf = (plan: PlanResult) => (plan.ok ? plan.vm?.hourlyUsd : undefined) ?? Infinity;

export async function planAvoiding(
  request: ParsedRequest,
  adjustments: Adjustments,
  context: Context,
): Promise<PlanResult> {
  const plan = await planOnce(request, adjustments, context);
  if (!plan.ok || adjustments.avoid.length === 0) return plan;
  const { maxHourlyUsd, resources } = plan.request;
  // Each of these says what the user is ready to pay for.
  if (maxHourlyUsd !== undefined || resources.machineType || resources.accelerator) return plan;
  const direct = await planOnce(request, { ...adjustments, avoid: [] }, context);
  return priceOf(plan) > plan.dearestMove * priceOf(direct) ? { ok: false, errors: [] } : plan;
}

const isReserved = (plan: Plan) => plan.request.resources.reservation !== undefined;

/** The cheapest plan that also avoids recent shortages, or failing that, one that does not. */
export async function planAroundShortages(
  request: ParsedRequest,
  adjustments: Adjustments,
  context: Context,
): Promise<PlanResult> {
  const plan = await planAvoiding(request, adjustments, context);
  if (!plan.ok || !plan.vm || context.shortages.length === 0) return plan;
  const { vm } = plan;
  if (waitsInPlace({ provisioning: vm.provisioning, reserved: isReserved(plan) })) return plan;
  const avoid: Avoid[] = [...adjustments.avoid, ...context.shortages];
  const elsewhere = await planAvoiding(request, { ...adjustments, avoid }, context);
  if (!elsewhere.ok || !elsewhere.vm) return plan;
  if (elsewhere.vm.region !== vm.region || machineTypeOf(elsewhere.vm) !== machineTypeOf(vm)) {
    const message = `Passed over ${machineTypeOf(vm)} in ${vm.region}, where capacity or quota ran out lately.`;
    elsewhere.notes.push({ rule: 'recent-shortage', message });
  }
  return elsewhere;
}

/** A decision works on its own copy of the record, so it parses the request at most once. */
export const storedRequest = rememberEach((record: TaskRecord): ParsedRequest =>
  parseRequest(JSON.parse(record.request ?? '{}')),
);

/** Plans a further attempt. What the task avoided is allowed again before the task is given up. */
export async function replan(record: TaskRecord, context: Context): Promise<PlanResult> {
  // A task that goes round has met the recent shortages itself, and is to try the cheapest first.
  const planNext = record.round ? planAvoiding : planAroundShortages;
  const plan = await planNext(storedRequest(record), record, context);
  if (plan.ok || record.avoid.length === 0) return plan;
  record.avoid = [];
  return planNext(storedRequest(record), record, context);
}

export function whyRefused({ errors: [first] }: Refusal): Reason {
  if (first?.code === PLANNER_FAILED) return { code: first.code, message: first.message, fix: first.fix };
  return {
    code: 'NO_PLAN',
    message: `The rules in force allow no further attempt. ${first?.message ?? ''}`.trim(),
    fix: first?.fix ?? 'Change the request, and submit it with a higher run.',
  };
}

export function pipelineTermsOf({ pipeline }: TaskRequest): Terms['pipeline'] {
  return (
    pipeline && {
      id: pipeline.id,
      since: pipeline.since,
      items: pipeline.items,
      followsMembers: (pipeline.after ?? pipeline.waits) && true,
    }
  );
}

export function termsOf({ request }: Plan): Terms {
  const { labels, queueTimeoutSeconds = 0, maxCostUsd, group, retry } = request;
  const outputs = urlsOf(request.outputs);
  const isArray = request.array !== undefined;
  const name = request.kind ?? request.name ?? containersOf(request)[0]?.image ?? '';
  const kind = isJoin(request) ? undefined : { key: kindOf(request), name, learns: wantsHistory(request) };
  return {
    labels,
    outputs,
    isArray,
    kind,
    isJoin: isJoin(request),
    queueTimeoutSeconds,
    maxCostUsd,
    group,
    pipeline: pipelineTermsOf(request),
    retry,
  };
}

/** An event must be the same each time that it is published, so earlier ones keep the labels that they had. */
export function setTerms(record: TaskRecord, terms: Terms): void {
  const { labels, group } = record.terms;
  if (!isDeepStrictEqual(labels, terms.labels) || group?.name !== terms.group?.name) {
    for (const event of record.events)
      if (!event.labels) Object.assign(event, { labels, group: group?.name });
  }
  record.terms = { ...record.terms, ...terms };
}

/** Stores the intent: the attempt, its job's id, and the job itself, for whichever handler gets to create it. */
export function beginAttempt(record: TaskRecord, plan: Plan, context: Context, createAfter?: number): void {
  const { vm } = plan;
  if (!vm) throw new Error('A join has no job.');
  // The rules may have changed since the task was last planned.
  setTerms(record, termsOf(plan));
  const { taskId, nonce } = record;
  const { machine, region, provisioning, hourlyUsd } = vm;
  const number = record.attempts.length + 1;
  const left = record.items.flatMap(({ outcome }, index) => (outcome ? [] : index));
  const items = left.slice(0, context.room?.items);
  // An array that is too wide for its group or a pool runs narrower.
  const parallelism = record.terms.isArray
    ? Math.min(mostAtOnce(plan), context.room?.vms ?? Infinity)
    : undefined;
  const notes = [
    ...(number === 1 ? (record.firstNotes ?? []) : []),
    ...plan.notes.map(({ message }) => message),
    ...(record.round?.leftSpot
      ? ['Spot was out of stock, so it runs on demand, as retry.onDemandFallback allows.']
      : []),
  ];
  if (
    parallelism !== undefined &&
    parallelism < Math.min(left.length, plan.request.parallelism ?? Infinity)
  ) {
    notes.push(
      `The array runs ${counted(parallelism, 'item')} at once, which is all that its group and pools allow.`,
    );
  }
  if (items.length < left.length)
    notes.push(
      `This job runs ${items.length} of the ${left.length} items that are left. The others then ask for room again.`,
    );
  const attempt: Attempt = {
    number,
    jobId: jobId({ name: plan.request.name, key: taskKey(taskId, record), nonce, attempt: number }),
    region,
    machineType: machineTypeOf(vm),
    series: machine?.series,
    vcpus: machine?.vcpus,
    memoryMib: machine?.memoryMib,
    ...(hasNodes(plan.request) && { nodes: plan.request.nodes, zone: vm.zones?.[0] }),
    accelerator: machine?.accelerator && { type: machine.accelerator.type, count: machine.accelerator.count },
    provisioning,
    claimed: machine && { cpus: machine.claim.cpuMilli / 1000, memoryMib: machine.claim.memoryMib },
    rightSized: plan.rightSized && true,
    smallerDisk: plan.smallerDisk,
    onDemandHourlyUsd: vm.onDemandHourlyUsd,
    reserved: isReserved(plan),
    hourlyUsd,
    rulebook: context.rulebook.version,
    prices: context.rulebook.catalog.renewal?.version,
    notes,
    items,
    parallelism,
    plannedAt: context.now,
    createAfter,
    created: false,
    waits: [],
    costUsd: 0,
  };
  const pools = poolsOf(plan, record);
  if (pools.length > 0) attempt.pools = pools;
  if (pools.length > 0) attempt.place = limitingPools(attempt).length > 0 ? 'wanted' : 'held';
  if (items.length < left.length) attempt.isSlice = true;
  record.attempts.push(attempt);
  const options = {
    deployment: context.deployment,
    taskId,
    jobId: attempt.jobId,
    run: record.run,
    attempt: number,
    memberIds: record.terms.pipeline?.items,
    handover: record.handover,
    itemHandovers: record.items.map(({ handover }) => handover),
    hasGate: plan.pools.length > 0 && items.length > (parallelism ?? 1),
  };
  record.job = buildJob(
    { ...plan, request: { ...plan.request, parallelism } },
    record.terms.isArray ? { ...options, items } : options,
  );
  record.queuedSince ??= context.now;
}
