// All that was spent in a period: from the days' sums where they serve, and else from entries.
import { pMapIterable } from 'p-map';
import type { Query, Store, StoredDocument } from '../../ports.ts';
import { append } from '../../words.ts';
import { groupTag, labelTag, readAll, SPENDING, taggedTasks, type Page } from '../queries.ts';
import { liveAttempt } from '../record.ts';
import { historyIn } from '../runs.ts';
import { DAY_MS, dayOf, shareWithin, startOfDay, type Span } from './days.ts';
import { AMOUNTS, groupsIn, type Cell, type Entry } from './entries.ts';
import {
  entriesOfRun,
  entriesWith,
  followingDay,
  onDay,
  daysBetween,
  readEntries,
  toTables,
  UNSUMMED,
} from './store.ts';
import { tableFor } from './tables.ts';
import { earlierEntries } from './upgrade.ts';

export interface Selection {
  period: Span;
  group?: string;
  labels?: Record<string, string>;
  /** Only the entries that pass this. It rules out the days' sums. */
  only?: (entry: Entry) => boolean;
  /** The facets that the reader splits by, each in a view of its own. Undefined stands for no split. */
  views: (string | undefined)[];
  now: number;
  /** Hears of each task that this release cannot read. */
  onUnreadable: () => void;
}

/** Money of one day, for one of the views. */
export interface Spent extends Cell {
  view: number;
  day: string;
  /** How many of its tasks have no entry before it in the period, that is alike in these facets. */
  newTasks(...facets: string[]): number;
}

const spending = (page: Page): Query => ({
  ...taggedTasks(SPENDING, {}, page),
  select: ['format', 'createdAt', 'history'],
});

/** What no day holds yet, by id. It is read in the order in which it moves on, so nothing slips between two reads. */
async function readUnsummed(store: Store, { now, onUnreadable }: Selection): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  for await (const entry of earlierEntries(store, onUnreadable)) entries.set(entry.id, entry);
  const runningIn = async (document: StoredDocument) => {
    const run = historyIn(document);
    if (!run) onUnreadable();
    const all = run ? await entriesOfRun(store, document.id, run, run.earlier?.runs ?? 0, now) : [];
    return all.filter(({ jobId }) => run && jobId === liveAttempt(run)?.jobId);
  };
  for await (const running of pMapIterable(readAll(store, spending, 100), runningIn, { concurrency: 25 }))
    for (const entry of running) entries.set(entry.id, entry);
  for await (const entry of readEntries(store, UNSUMMED)) entries.set(entry.id, entry);
  return entries;
}

/** A table that is split by one facet alone does not name the team, but its document does. */
const ofItsTeam = ({ fields: { team } }: StoredDocument, cells: Cell[]): Cell[] =>
  typeof team === 'string' ? cells.map((cell) => ({ ...cell, facets: { ...cell.facets, team } })) : cells;

/** Each sum and entry that the selection covers, once for each view. */
export async function* readLedger(store: Store, selection: Selection): AsyncGenerator<Spent, void> {
  const { period, group, labels = {}, only, views, now } = selection;
  const wanted = Object.entries(labels);
  const filters = [...(group === undefined ? [] : ['group']), ...wanted.map(([key]) => `label:${key}`)];
  const [tag] = [
    ...(group === undefined ? [] : [groupTag(group)]),
    ...wanted.map(([key, value]) => labelTag(key, value)),
  ];
  const matches = (cell: Cell) =>
    (group === undefined || groupsIn(cell).includes(group)) &&
    wanted.every(([key, value]) => cell.facets[`label:${key}`] === value);
  const [firstDay, lastDay] = [dayOf(Math.max(period.from, 0)), dayOf(Math.min(period.to - 1, now + DAY_MS))];

  const spent = (cell: Cell, view: number, day: string, isRepeat: boolean): Spent => ({
    ...cell,
    view,
    day,
    newTasks(...facets) {
      const { follows, entries } = cell;
      if (!follows || !isRepeat) return entries;
      const isOther = (facet: string) =>
        facet === 'day'
          ? follows.day !== day
          : facet === 'month'
            ? follows.day.slice(0, 7) !== day.slice(0, 7)
            : follows.differs.includes(facet);
      return [...filters, ...facets].some(isOther) ? entries : 0;
    },
  });
  function* ofEntry(entry: Entry, into: number[]): Generator<Spent> {
    const share = shareWithin(entry, period);
    if (share === 0 || !matches(entry) || only?.(entry) === false) return;
    const amounts = Object.fromEntries(AMOUNTS.map((name) => [name, (entry.amounts[name] ?? 0) * share]));
    const isRepeat = (entry.followsAt ?? -Infinity) > period.from;
    for (const view of into) yield spent({ ...entry, amounts }, view, dayOf(entry.from), isRepeat);
  }

  // 1. Read what is not summed, and then the days. A day that was written meanwhile may hold some of that too.
  const { readTime } = await store.query({ ...entriesWith(UNSUMMED, { limit: 1 }), withoutFields: true });
  const unsummed = await readUnsummed(store, selection);
  const days = new Map<string, StoredDocument[]>();
  for await (const document of readAll(store, (page) => daysBetween(firstDay, lastDay, page), 40)) {
    const day = String(document.fields.day);
    days.set(day, [...(days.get(day) ?? []), document]);
  }

  // 2. Take each day from its sums, or else from its entries.
  const everyView = [...views.keys()];
  const fromSums = new Map<string, number[]>();
  const taken = new Set<string>();
  for (const [day, documents] of days) {
    const isWhole = Date.parse(day) >= period.from && Date.parse(day) + DAY_MS <= period.to;
    const serves = isWhole && !only && documents.every(({ revision }) => revision <= readTime);
    const tables = serves ? documents.map(toTables) : [];
    const others: number[] = [];
    for (const [view, facet] of views.entries()) {
      const found = tables.map((each) => tableFor(each, facet === undefined ? filters : [...filters, facet]));
      if (!serves || found.includes(undefined)) {
        others.push(view);
        continue;
      }
      for (const cell of documents.flatMap((each, at) => ofItsTeam(each, found[at] ?? [])).filter(matches))
        yield spent(cell, view, day, (cell.follows?.day ?? '') >= firstDay);
    }
    fromSums.set(
      day,
      everyView.filter((view) => !others.includes(view)),
    );
    if (others.length === 0) continue;
    for await (const entry of readEntries(store, onDay(day, tag))) {
      if (unsummed.has(entry.id)) taken.add(entry.id);
      yield* ofEntry(entry, others);
    }
  }
  for (const entry of unsummed.values())
    yield* ofEntry(entry, taken.has(entry.id) ? (fromSums.get(dayOf(entry.from)) ?? []) : everyView);

  // 3. Sums know only the day of a task's entry before, which on the first day may lie before the period.
  if (period.from <= startOfDay(Math.max(period.from, 0))) return;
  for await (const entry of readEntries(store, followingDay(firstDay))) {
    if (unsummed.has(entry.id) || (entry.followsAt ?? 0) > period.from || !matches(entry)) continue;
    const day = dayOf(entry.from);
    for (const view of fromSums.get(day) ?? []) {
      const counted = spent({ ...entry, amounts: {} }, view, day, true);
      yield { ...counted, newTasks: (...facets) => 1 - counted.newTasks(...facets) };
    }
  }
}

/** By group, the ended attempts of earlier releases that the sweep has yet to enter. */
export async function unenteredByGroup(store: Store): Promise<Map<string, Entry[]>> {
  const groups = new Map<string, Entry[]>();
  for await (const entry of earlierEntries(store, () => {})) {
    for (const name of entry.amounts.runningUsd === undefined ? groupsIn(entry) : [])
      append(groups, name, entry);
  }
  return groups;
}

/** The entries of a group's ended attempts, which outlive their tasks' records. */
export async function* entriesOfGroup(
  store: Store,
  name: string,
  team: string | undefined,
  unentered?: Map<string, Entry[]>,
): AsyncGenerator<Entry, void> {
  const earlier = team === undefined ? ((unentered ?? (await unenteredByGroup(store))).get(name) ?? []) : [];
  yield* earlier;
  const ids = new Set(earlier.map(({ id }) => id));
  for await (const entry of readEntries(store, groupTag(name)))
    if (entry.facets.team === team && !ids.has(entry.id)) yield entry;
}
