// One loop reads the store for all of a session's followers.
import { setTimeout as sleep } from 'node:timers/promises';
import { changedTasks, EVERY_TASK, TASKS } from '../../lifecycle/queries.ts';
import type { Query, Store, StoredDocument } from '../../ports.ts';
import { Recent } from './recent.ts';

/** What its methods throw counts as an outage, which all readers wait out. */
export interface Reader {
  /** The tag of the tasks that it follows, besides those that are `open`. */
  tag?: string;
  /** The keys of the tasks whose ends it awaits. */
  open: ReadonlySet<string>;
  /** Gives the keys to read besides those, at its start and at each recheck. */
  list(): Promise<string[]>;
  /** Gives whether the record held news. `startedAt` is by the store's clock, and absent in the first round. */
  take(document: StoredDocument, startedAt?: number): Promise<boolean>;
  /** Ends a round. Gives true to ask for a recheck. */
  judge(wasRecheck: boolean): Promise<boolean>;
  fail(error: unknown): void;
}

interface Place {
  /** Absent until its first round has ended. */
  startedAt?: number;
  recheckAt: number;
}

/** A commit lands a moment after the time that it is stamped with. A recheck looks further back. */
const [OVERLAP_MS, RECHECK_OVERLAP_MS] = [3000, 300_000];
/** So few tasks are read by their keys, which costs nothing for the deployment's other changes. */
const FEW_TASKS = 8;
/** A record may hold a request of 256 KiB. */
const [RECORDS_AT_ONCE, PAGE_SIZE] = [50, 500];
/** In multiples of the shortest pause. */
const [LONGEST_PAUSE, RECHECK] = [25, 300];
/** Firestore bills each document. A feed may read this many at once, and then so many for each shortest pause. */
const [READS_AT_ONCE, READS_A_PAUSE] = [5000, 10];
/** A long wait outlasts an outage of some minutes. */
const MAX_FAILED_ROUNDS = 10;

export class Feed {
  readonly #store: Store;
  readonly #pauseMs: number;
  readonly #readers = new Map<Reader, Place>();
  readonly #revisions = new Recent<string>();
  #isRunning = false;
  #rest = new AbortController();
  #activeAt = 0;
  /** When the documents that were read are paid off. */
  #paidAt = -Infinity;
  /** The store's time before the last round. Absent if that asked for no changes. */
  #cursor?: number;

  constructor(store: Store, pauseMs: number) {
    this.#store = store;
    this.#pauseMs = pauseMs;
  }

  add(reader: Reader): void {
    this.#readers.set(reader, { recheckAt: 0 });
    this.#activeAt = performance.now();
    this.#rest.abort();
    if (!this.#isRunning) void this.#run();
  }

  remove(reader: Reader): void {
    this.#readers.delete(reader);
    if (this.#readers.size === 0) this.#rest.abort();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    for (let failures = 0; this.#readers.size > 0;) {
      // A round that a new reader has brought forward does not count against the others' patience.
      if (this.#rest.signal.aborted) failures = Math.max(failures - 1, 0);
      this.#rest = new AbortController();
      const longest = LONGEST_PAUSE * this.#pauseMs;
      let pause: number;
      try {
        // The pause grows with the documents read, and with the silence.
        const read = await this.#round([...this.#readers]);
        const [now, msARead] = [performance.now(), this.#pauseMs / READS_A_PAUSE];
        const paidAt = Math.max(this.#paidAt, now - READS_AT_ONCE * msARead) + read * msARead;
        this.#paidAt = Math.min(paidAt, now + longest);
        pause = Math.min(Math.max(paidAt - now, (now - this.#activeAt) / 10), longest);
        failures = 0;
      } catch (error) {
        pause = longest * Math.min(2 ** failures++, 12);
        for (const [reader, { startedAt }] of this.#readers)
          if (startedAt === undefined || failures >= MAX_FAILED_ROUNDS) reader.fail(error);
      }
      if (this.#readers.size === 0) break;
      const { signal } = this.#rest;
      await Promise.all([sleep(this.#pauseMs), sleep(pause, undefined, { signal }).catch(() => {})]);
    }
    [this.#isRunning, this.#cursor] = [false, undefined];
  }

  /** Gives how many documents it read. */
  async #round(readers: [Reader, Place][]): Promise<number> {
    // 1. Ask what has changed. Only the store's clock is used, so no other needs to be right.
    const now = performance.now();
    const rechecked = new Set(readers.flatMap(([reader, { recheckAt }]) => (recheckAt <= now ? reader : [])));
    const awaited = readers.flatMap(([{ tag, open }]) => (tag === undefined ? [...open] : []));
    const tags = new Set(readers.flatMap(([{ tag }]) => tag ?? []));
    if (awaited.length > FEW_TASKS) tags.add(EVERY_TASK);
    const looksFar = readers.some(
      ([reader, { startedAt }]) => reader.tag && startedAt !== undefined && rechecked.has(reader),
    );
    const { changes, time } = await this.#changes(tags, looksFar ? RECHECK_OVERLAP_MS : OVERLAP_MS);
    const news = new Map(
      changes
        .filter(({ id, revision }) => this.#revisions.get(id) !== revision)
        .map((each) => [each.id, each]),
    );

    // 2. Choose the records to read, each once for all who want it.
    const wanted = new Map<string, Set<[Reader, Place]>>();
    const hearsOfAll = tags.has(EVERY_TASK) && this.#cursor !== undefined;
    for (const entry of readers) {
      const [reader, { startedAt }] = entry;
      const { tag, open } = reader;
      const keys = rechecked.has(reader)
        ? [...(await reader.list()), ...open]
        : [...open].filter((key) => news.has(key) || (!tag && !hearsOfAll));
      for (const { id, fields } of tag && startedAt !== undefined ? news.values() : []) {
        const isTagged = Array.isArray(fields.tags) && fields.tags.includes(tag);
        if (isTagged && (tag !== EVERY_TASK || Number(fields.changedAt) >= Number(startedAt))) keys.push(id);
      }
      for (const key of keys) wanted.set(key, (wanted.get(key) ?? new Set()).add(entry));
    }

    // 3. Hand them over.
    for (const keys = [...wanted.keys()]; keys.length > 0 && this.#readers.size > 0;) {
      for (const document of await this.#store.getMany(TASKS, keys.splice(0, RECORDS_AT_ONCE))) {
        if (!document) continue;
        for (const [reader, { startedAt }] of wanted.get(document.id) ?? [])
          if (this.#readers.has(reader) && (await reader.take(document, startedAt)))
            this.#activeAt = performance.now();
      }
    }
    for (const { id, revision } of news.values()) this.#revisions.set(id, revision);
    this.#cursor = time;

    // 4. Let each judge whether it is done. A recheck reads all its tasks, so one with many has fewer.
    for (const [reader, place] of readers) {
      const wasRecheck = rechecked.has(reader);
      place.startedAt ??= time ?? 0;
      if (wasRecheck) place.recheckAt = now + RECHECK * this.#pauseMs * Math.max(1, wanted.size / 1000);
      if (this.#readers.has(reader) && (await reader.judge(wasRecheck)))
        [place.recheckAt, this.#activeAt] = [0, performance.now()];
    }
    return changes.length + wanted.size;
  }

  async #changes(
    tags: Set<string>,
    overlapMs: number,
  ): Promise<{ changes: StoredDocument[]; time?: number }> {
    const changes: StoredDocument[] = [];
    let time: number | undefined;
    // The first round only learns the time.
    const since = new Date(this.#cursor === undefined ? '9999-01-01' : this.#cursor - overlapMs);
    for (const tag of tags.has(EVERY_TASK) ? [EVERY_TASK] : tags) {
      for (let startAfter: Query['startAfter']; ;) {
        const page = await this.#store.query(changedTasks(tag, since, { startAfter, limit: PAGE_SIZE }));
        time ??= Date.parse(page.readTime);
        changes.push(...page.documents);
        const last = page.documents[PAGE_SIZE - 1];
        if (!last) break;
        startAfter = { id: last.id, value: last.fields.changedAt };
      }
    }
    return { changes, time };
  }
}
