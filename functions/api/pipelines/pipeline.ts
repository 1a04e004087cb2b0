// What a pipeline's file, a sheet and a dsub job all become: steps over rows, expanded to members.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../is-record.ts';
import type { Problem } from '../../problem.ts';
import type { RowProblems } from '../../request/row-problems.ts';
import type { Group, Item } from '../../request/types.ts';

export type Fields = Record<string, unknown>;
export type RequestWithId = Fields & { id: string };

/** Without a `parallelism`, a step's arrays have this many VMs in all. Each further row would pay for a boot. */
export const DEFAULT_VMS = 500;

export interface Step {
  name: string;
  each: string[];
  /** The steps that it waits for: those that it names, and then also those whose outputs it reads. */
  after: string[];
  allowFailures?: boolean;
}

/** One step's work for some rows, or a join. */
export interface Member {
  /** The same at every submission. A member that runs alone is the task of this id. */
  readonly id: string;
  /** A join has none. */
  readonly step?: Step;
  /** Its value for each column of `each`. */
  readonly values: Record<string, string>;
  /** Its request, without what it waits for. */
  readonly request: Fields;
  /** What a sheet's row adds to the request, which the rows share. */
  readonly item?: Partial<Item>;
  /** A sheet's row, from 1. */
  readonly row?: number;
  /** Where its first row was written. */
  readonly line?: number;
  /** The members that it waits for. */
  after: readonly string[];
  /** For each input, the members that write it. */
  sources?: Record<string, string[]>;
}

export interface Pipeline {
  id: string;
  kind: 'pipeline' | 'sheet' | 'dsub';
  /** The least number of its next submission. */
  run?: number;
  group: Group;
  /** Each comes after those that it waits for. */
  steps: (Step & { tasks: number })[];
  /** Each wave waits only for earlier ones. */
  waves: Member[][];
  /** The fields of its joins, such as the labels that a rule may ask of every task. */
  joinFields: Fields;
  notes: string[];
  /** What people call a row's number. */
  unit: 'line' | 'row';
  /** Adds the errors of a request for these members, under the fields and rows where they were written. */
  locate(members: readonly Member[], errors: Problem[], problems: RowProblems): void;
}

/** Gives the items with a pause now and then, since a server has other calls to answer. */
export async function* withPauses<T>(items: Iterable<T>, atAStretch = 200): AsyncGenerator<T, void> {
  let count = 0;
  for (const item of items) {
    if (++count % atAStretch === 0) await setImmediate();
    yield item;
  }
}

/** The step of a sheet or a dsub job. */
export const soleStep = (tasks: number): Pipeline['steps'][number] => ({
  name: '',
  each: [],
  after: [],
  tasks,
});

/** The entries of a field, such as `labels`, that all these members have alike. */
export function commonEntries(members: readonly Member[], field: string): Fields {
  const [first = {}, ...others] = members
    .map(({ request }) => request[field])
    .map((map) => (isRecord(map) ? map : {}));
  return Object.fromEntries(
    Object.entries(first).filter(([name, value]) =>
      others.every((other) => isDeepStrictEqual(other[name], value)),
    ),
  );
}

/** A join has the labels that all members share, since a rule may ask them of every task. */
export function commonLabels(members: readonly Member[]): Fields {
  const { step: _step, ...labels } = commonEntries(members, 'labels');
  return Object.keys(labels).length > 0 ? { labels } : {};
}
