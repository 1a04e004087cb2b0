// A label that pools go by tells whose work is, so an id or a group's name stays with the value that has it.
import { settingsOfTeam } from '../deployment.ts';
import type { Store } from '../ports.ts';
import type { Problem, Reason } from '../problem.ts';
import { rememberEach } from '../remember.ts';
import type { Group } from '../request/types.ts';
import type { Rulebook } from '../rulebook/rulebook.ts';
import { unique } from '../words.ts';
import type { Context } from './decide/context.ts';
import { entriesOfGroup } from './ledger/read.ts';
import { listSummaries } from './listing.ts';
import { declaredIn } from './pools/declared.ts';
import type { History } from './record.ts';

type Labels = Record<string, unknown>;

/** A group's tasks agree, so its newest few tell whose it is. */
const TASKS_READ = 10;

const perLabelsOf = rememberEach((rulebook: Rulebook): string[] =>
  unique(declaredIn(rulebook).flatMap(({ per }) => per ?? [])),
);

/** The labels that tell whose a group is. One team must not inherit another's spend, even where no pool goes by it. */
export function ownerLabelsOf(rulebook: Rulebook, { maxCostUsd }: Group, newcomers: Labels[]): string[] {
  const hasTeam = maxCostUsd !== undefined && newcomers.some((labels) => labels.team);
  return unique([...perLabelsOf(rulebook), ...(hasTeam ? ['team'] : [])]);
}

/** The label of the stored work that none of the newcomers has, as KEY=VALUE. Work without it is nobody's. */
function otherOwner(names: string[], stored: Labels[], newcomers: Labels[]): string | undefined {
  const valuesOf = (all: Labels[], name: string) =>
    all.flatMap((labels) => (typeof labels[name] === 'string' ? labels[name] || [] : []));
  for (const name of names) {
    const [theirs, ours] = [valuesOf(stored, name), new Set(valuesOf(newcomers, name))];
    if (theirs.length > 0 && !theirs.some((value) => ours.has(value))) return `${name}=${theirs[0]}`;
  }
  return undefined;
}

/** Why tasks with these labels may not join the group. `names` are the labels that count. */
export async function whyNotJoin(
  store: Store,
  names: string[],
  group: string,
  newcomers: Labels[],
): Promise<Reason | undefined> {
  const open = names.filter((name) => name !== 'team' || store.team === undefined);
  if (open.length === 0) return undefined;
  const stored: Labels[] = [];
  let read = 0;
  for await (const { state, labels } of listSummaries(store, { group }, { pageSize: TASKS_READ })) {
    if (state !== 'rejected') stored.push(labels);
    if (++read >= TASKS_READ && stored.length > 0) break;
  }
  // A group's spend outlives its tasks' records, and so does its owner.
  for await (const { facets } of stored.length > 0 ? [] : entriesOfGroup(store, group, store.team)) {
    const labels = Object.fromEntries(open.map((name) => [name, facets[`label:${name}`]]));
    if (stored.push(labels) >= TASKS_READ) break;
  }
  const owner = otherOwner(open, stored, newcomers);
  if (owner === undefined) return undefined;
  return {
    code: 'OTHER_OWNER',
    message: `The name ${JSON.stringify(group)} is in use by work with the label ${owner}.`,
    fix: 'Choose another name, or give that label if the work is yours.',
  };
}

/** A pipeline's steps may differ in their labels, so it is checked whole when it is submitted. */
export function whyNotReplace(stored: History, next: History, { rulebook }: Context): Reason | undefined {
  const { pipeline, labels } = stored.terms;
  if (stored.state === 'rejected' || (pipeline && pipeline.id === next.terms.pipeline?.id)) return undefined;
  const owner = otherOwner(perLabelsOf(rulebook), [labels], [next.terms.labels]);
  if (owner === undefined) return undefined;
  return {
    code: 'OTHER_OWNER',
    message: `This id belongs to a task with the label ${owner}. Nothing was changed.`,
    fix: 'Use a new id, or give that label if the task is yours.',
  };
}

/** Why a new run is refused for whose it is, which only its first plan asks. */
export async function whyNotAdmit(
  store: Store,
  { team, state, terms: { labels, group, pipeline, isJoin } }: History,
  { rulebook, deployment }: Context,
): Promise<Problem | undefined> {
  if (state === 'rejected') return undefined;
  if (team === undefined && settingsOfTeam({ ...deployment, team: labels.team })) {
    return {
      code: 'WRONG_TEAM',
      field: 'labels.team',
      message: `This request came by no team's topic, so it cannot be charged to the team ${labels.team}.`,
      fix: `Submit it with --team ${labels.team}, or leave the label out.`,
    };
  }
  if (!group || pipeline) return undefined;
  const names = ownerLabelsOf(rulebook, group, [labels]).filter(
    (name) => !isJoin || Object.hasOwn(labels, name),
  );
  const reason = await whyNotJoin(store, names, group.name, [labels]);
  return reason && { ...reason, field: 'group' };
}
