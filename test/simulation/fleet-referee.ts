import { keyOfJob, taskKey } from '../../functions/job/job-id.ts';
import { isTerminal, type StatusEvent } from '../../functions/lifecycle/events.ts';
import { BUDGET, MACHINES, type companyOf, type Vm } from './fleet.ts';
import type { ScriptedJob } from './scripted-batch.ts';
import { MINUTE } from './virtual-time.ts';

/** A crash or a lost message is made up for by the next sweep, which may crash too. */
const GRACE = 4 * MINUTE;
/** A budget is seen to be spent at a sweep, and a VM's boot only once its job runs. */
const BUDGET_LAG = 3 * MINUTE;

interface Task {
  id: string;
  team: string;
  /** What one VM takes of each cap that counts it. A cap's name is `POOL AMOUNT`. */
  needs: { name: string; pool: string; cap: number; amount: number }[];
  pools: string;
  hasGpu: boolean;
  sentAt: number;
  job?: ScriptedJob;
  couldStartSince?: number;
  passedAt?: number;
}

/** Judges the pools by what Batch and a subscriber saw. */
export class FleetReferee {
  readonly violations = new Set<string>();
  readonly seen = new Set<string>();
  readonly createdAt: number[] = [];
  vms: Vm[] = [];
  /** The spend past the mark, in minutes of what was running when the budget was spent. */
  overshootMinutes = -Infinity;
  isRaised: boolean;
  lastStartAt = 0;
  readonly #caps: ReturnType<typeof companyOf>['caps'];
  readonly #tasks = new Map<string, Task>();
  readonly #open = new Set<Task>();
  readonly #prices = new Map<string, number>();
  #spent?: { at: number; hourlyUsd: number };

  constructor(caps: ReturnType<typeof companyOf>['caps'], roomy: boolean) {
    this.#caps = caps;
    this.isRaised = roomy;
  }

  get isDone() {
    return this.#open.size === 0;
  }

  sawRequest({ id, labels: { team }, group, resources }: any, now: number) {
    const unit: Record<string, number> = MACHINES[resources.machineType as keyof typeof MACHINES];
    const pools = Object.entries({
      company: this.#caps.company,
      [team]: this.#caps.team,
      ...(group && { [group.name]: this.#caps.group }),
    });
    const needs = pools.flatMap(([pool, caps]) =>
      Object.entries(caps as Record<string, number>).map(([kind, cap]) => ({
        name: `${pool} ${kind}`,
        pool,
        cap,
        amount: unit[kind]!,
      })),
    );
    const task = {
      id,
      team,
      needs: needs.filter(({ amount }) => amount > 0),
      pools: `${team} ${group?.name}`,
      hasGpu: unit.gpus! > 0,
      sentAt: now,
    };
    this.#tasks.set(taskKey(id), task);
    this.#open.add(task);
  }

  sawEvent(event: StatusEvent) {
    const task = this.#tasks.get(taskKey(event.taskId))!;
    this.seen.add(`${event.state} ${event.reason?.code ?? ''}`.trim());
    if (event.machineType) this.#prices.set(event.machineType, event.hourlyUsd!);
    if (!isTerminal(event.state)) return;
    this.#open.delete(task);
    if (event.state !== 'succeeded') this.violations.add(`${task.id}: it ended with ${event.reason?.code}`);
  }

  #taskOf = (job: ScriptedJob) => this.#tasks.get(keyOfJob(job.ref.id)!)!;
  #waits = ({ job }: Task) => !job?.live;

  #used() {
    const used = new Map<string, number>();
    for (const { job, needs } of this.#open) {
      if (!job?.live) continue;
      const left = job.items.filter(({ endedAt }) => endedAt === undefined).length;
      const vms = Math.min(job.definition.taskGroups[0].parallelism, left);
      for (const { name, amount } of needs) used.set(name, (used.get(name) ?? 0) + vms * amount);
    }
    return used;
  }

  sawJob(job: ScriptedJob, now: number) {
    const task = this.#taskOf(job);
    if (task.job?.live) this.violations.add(`${task.id}: two jobs are live`);
    if (!task.job) this.createdAt.push(now);
    Object.assign(task, { job, couldStartSince: undefined, passedAt: undefined });
    this.sawStart(job, now);
    if (task.needs[0]!.cap > 1000) return;
    const used = this.#used();
    for (const { name, cap } of task.needs)
      if (used.get(name)! > cap) this.violations.add(`${task.id}: the cap of ${name} is passed`);
    // Within the same pools, only a task without GPUs may pass, and only one that waits for GPUs.
    for (const older of this.#open)
      if (
        !older.job &&
        older.pools === task.pools &&
        older.sentAt < task.sentAt - GRACE &&
        (task.hasGpu || !older.hasGpu)
      )
        older.passedAt ??= now;
  }

  /** Takes each new job, and each item that begins its work. */
  sawStart(job: ScriptedJob, now: number) {
    const { id, team } = this.#taskOf(job);
    this.lastStartAt = now;
    if (team === BUDGET.team && !this.isRaised && now > (this.#spent?.at ?? Infinity) + BUDGET_LAG)
      this.violations.add(`${id}: it starts though the budget is spent`);
  }

  #hourlyUsd = ({ job }: Vm) => this.#prices.get(job.policy.machineType) ?? 0;

  /** What Google would bill by now, for one team or for all. */
  billUsd(now: number, team?: string) {
    const vms = this.vms.filter(({ job }) => !team || this.#taskOf(job).team === team);
    return vms.reduce(
      (sum, vm) => sum + (this.#hourlyUsd(vm) * Math.max(MINUTE, (vm.to ?? now) - vm.from)) / (60 * MINUTE),
      0,
    );
  }

  #checkBudget(now: number) {
    const usd = this.billUsd(now, BUDGET.team);
    const running = this.vms.filter(
      ({ job, to }) => to === undefined && this.#taskOf(job).team === BUDGET.team,
    );
    const hourlyUsd = running.reduce((sum, vm) => sum + this.#hourlyUsd(vm), 0);
    if (usd < BUDGET.usd) return;
    this.#spent ??= { at: now, hourlyUsd };
    this.#spent.hourlyUsd = Math.max(this.#spent.hourlyUsd, hourlyUsd);
    this.overshootMinutes = (usd - BUDGET.usd * 1.1) / (this.#spent.hourlyUsd / 60);
    if (this.overshootMinutes > 1) this.violations.add('the spend passes its mark by more than a minute');
  }

  /** Is called every few seconds. */
  look(now: number) {
    if (!this.isRaised) this.#checkBudget(now);
    const used = this.#used();
    const isBroke = !this.isRaised && this.billUsd(now, BUDGET.team) > BUDGET.usd * 0.8;
    const waiting = [...this.#open].filter((task) => this.#waits(task));
    const lacks = ({ needs }: Task) =>
      needs.filter(({ name, cap, amount }) => (used.get(name) ?? 0) + amount > cap);
    // For each cap, the oldest task that only this pool holds back, or that has waited for an hour.
    const gathered = new Map<string, number>();
    for (const task of waiting) {
      const lacking = lacks(task);
      const isStarving = lacking.length > 0 && now - task.sentAt > 60 * MINUTE;
      const kept = isStarving
        ? task.needs
        : new Set(lacking.map(({ pool }) => pool)).size === 1
          ? lacking
          : [];
      for (const { name } of kept) gathered.set(name, Math.min(task.sentAt, gathered.get(name) ?? Infinity));
    }
    for (const task of waiting) {
      const isBehind = task.needs.some(({ name }) => (gathered.get(name) ?? Infinity) < task.sentAt + MINUTE);
      const couldStart = lacks(task).length === 0 && !isBehind && !(isBroke && task.team === BUDGET.team);
      task.couldStartSince = couldStart ? (task.couldStartSince ?? now) : undefined;
      if (now - (task.couldStartSince ?? now) > GRACE)
        this.violations.add(`${task.id}: it waits beside idle room`);
      if (task.team !== BUDGET.team && now - (task.passedAt ?? now) > GRACE)
        this.violations.add(`${task.id}: it is starved by later tasks`);
    }
  }
}
