/** A resumed pipeline gives what a fresh run would, and runs nothing needlessly. SEEDS=500 tries more, and SEED=7 one. */
import { expect, it, vi } from 'vitest';
import { ConflictError } from '../../functions/api/errors.ts';
import { standsFor } from '../../functions/storage/urls.ts';
import { Dice } from '../simulation/virtual-time.ts';
import { digest, Lab, type Program } from './lab.ts';
import { Project, type Work } from './project.ts';

/** With tiny arrays, a few rows are enough for every step to run as several parts. */
const sizes = vi.hoisted(() => ({ areTiny: false }));
vi.mock('../../functions/request/schema.ts', async (original) => {
  const real = await original<any>();
  return Object.defineProperty({ ...real }, 'MAX_ITEMS', { get: () => (sizes.areTiny ? 2 : real.MAX_ITEMS) });
});
vi.mock('../../functions/api/pipelines/pipeline.ts', async (original) => {
  const real = await original<any>();
  return Object.defineProperty({ ...real }, 'DEFAULT_VMS', {
    get: () => (sizes.areTiny ? 1 : real.DEFAULT_VMS),
  });
});

/** Its files, and how many they are, depend on all that it is given. */
const program: Program = ({ script, env, inputs }) => {
  const text = digest([
    script,
    env.KEY,
    env.SAMPLE,
    Object.entries(inputs).sort(([a], [b]) => a.localeCompare(b)),
  ]);
  return {
    files: Array.from({ length: 1 + (parseInt(text, 16) % 3) }, (_, at) => [
      `${env.KEY}.${at}.txt`,
      `${env.KEY} ${text}`,
    ]),
  };
};

class Trial {
  readonly lab = new Lab();
  readonly story: string[] = [];
  readonly dice: Dice;
  readonly project: Project;
  /** The messages on their way, and those that will come once more. */
  readonly #mail: any[] = [];
  readonly #copies: any[] = [];
  #messagesLeft = Infinity;
  #failureRate = 0;
  /** Counts the jobs that have run. Each job has the count at which it was created. */
  #step = 0;
  readonly #jobs = new Map<unknown, number>();

  /** The oracle: who has a reason to run, and what is known of each one's last success and last submission. */
  readonly #due = new Set<string>();
  readonly #successes = new Map<
    string,
    { began: number; step: number; foreign: string; wrote: Map<string, string> }
  >();
  readonly #submitted = new Map<string, Work>();
  readonly #needless: string[] = [];
  #ran: { key: string; ok: boolean }[] = [];

  constructor(seed: number, size?: number) {
    const { lab } = this;
    const dice = (this.dice = new Dice(seed));
    this.project = new Project(dice, size ?? 1 + dice.upTo(4));
    lab.program = (container) => {
      const failsAfter = dice.chance(this.#failureRate) ? dice.upTo(3) : undefined;
      this.#ran.push({ key: container.env.KEY!, ok: failsAfter === undefined });
      return { ...program(container), failsAfter };
    };
    lab.world.batch.onCreated = (job) => this.#jobs.set(job, this.#step);
    let count = 0;
    lab.session.topics.publish = async (_topic, data) => {
      if (this.#messagesLeft-- <= 0) throw new Error('Interrupted');
      await lab.world.time.run(1);
      this.#mail.push({ id: `m${++count}`, data: String(data), time: lab.world.time.now() });
      return `m${count}`;
    };
    lab.afterRead = () => this.deliver(0.98);
  }

  async deliver(share = 1) {
    const { dice, lab } = this;
    const take = (list: any[]) => list.splice(dice.upTo(list.length), 1)[0];
    while (this.#mail.length > 0 && dice.chance(share)) {
      const message = take(this.#mail);
      if (dice.chance(0.15)) this.#copies.push(message);
      await lab.world.send(message.data, message);
    }
    const copy = dice.chance(0.03) && take(this.#copies);
    if (copy) await lab.world.send(copy.data, copy);
    await lab.deliver();
  }

  /** The objects that no task wrote. */
  async foreign() {
    const all = [...(await this.lab.list('gs://in/')), ...(await this.lab.list('gs://out/'))];
    return all.filter(({ metadata }) => !metadata);
  }

  #within = (objects: { url: string; crc32c: string }[], { urls }: Work) =>
    digest(
      objects
        .filter(({ url }) => urls.some((each) => standsFor(each, url)))
        .map(({ url, crc32c }) => url + crc32c),
    );

  async runJob() {
    const { lab } = this;
    const job = this.dice.pick(lab.liveJobs);
    if (!job) return;
    const foreign = await this.foreign();
    const step = ++this.#step;
    await lab.runJob(job);
    const wrote = job.results.flatMap((result: any) => result.outputs.files);
    const texts = await Promise.all(wrote.map(({ url }) => lab.text(url)));
    for (const { key, ok } of this.#ran.splice(0)) {
      this.story.push(`  ${ok ? 'ran' : 'failed'} ${key}`);
      if (!this.#due.has(key)) this.#needless.push(key);
      this.#successes.delete(key);
      if (!ok) continue;
      this.#due.delete(key);
      const own = wrote.filter((_, at) => texts[at]!.startsWith(`${key} `));
      this.#successes.set(key, {
        began: this.#jobs.get(job)!,
        step,
        foreign: this.#within(foreign, this.#submitted.get(key)!),
        wrote: new Map(own.map(({ url, crc32c }) => [url, crc32c])),
      });
    }
  }

  async drain() {
    while ((await this.deliver(), this.lab.liveJobs.length > 0)) await this.runJob();
  }

  /** Adds all that the manual gives a reason to run. */
  async #findDue(work: Work[]) {
    const [due, foreign] = [this.#due, await this.foreign()];
    const present = new Map((await this.lab.list('gs://out/')).map(({ url, crc32c }) => [url, crc32c]));
    for (let size = -1; size !== due.size;) {
      size = due.size;
      for (const each of work) {
        const last = this.#successes.get(each.key);
        const readers = work.filter(({ reads }) => reads.includes(each.key));
        const isDue =
          !last ||
          this.#submitted.get(each.key)?.spec !== each.spec ||
          last.foreign !== this.#within(foreign, each) ||
          each.before.some((key) => due.has(key) || this.#successes.get(key)!.step > last.began) ||
          ([...last.wrote].some(([url, crc32c]) => present.get(url) !== crc32c) &&
            (readers.length === 0 || readers.some(({ key }) => due.has(key))));
        if (isDue) due.add(each.key);
      }
    }
  }

  /** Undefined if it was interrupted, or refused for a job that is under way. */
  async submit({ messages = Infinity, redo = [] as string[] } = {}) {
    const work = [...this.project.work().values()];
    for (const { key } of work)
      if (redo.some((name) => name === 'all' || key.startsWith(name))) this.#due.add(key);
    await this.#findDue(work);
    this.#messagesLeft = messages;
    const changes = await this.lab.submit(this.project.expand(), { redo }).catch((error) => {
      if (error.message !== 'Interrupted' && !(error instanceof ConflictError)) throw error;
      this.story.push(`  ${error.message}`);
    });
    await this.lab.world.time.run(1000);
    this.#messagesLeft = Infinity;
    this.story.push(`submit ${redo.join()}: ${changes?.whys.slice(0, 20).join(', ')}`);
    // After a submission that did not get through, either request may be the one that stands.
    for (const each of work)
      this.#submitted.set(
        each.key,
        changes || this.#submitted.get(each.key)?.spec === each.spec ? each : { ...each, spec: '?' },
      );
    return changes;
  }

  async #restart() {
    const { lab, dice } = this;
    const { id, key } = dice.pick([...this.project.work().values()]);
    const task = await lab.client.get(id);
    if (!task?.ended || !task.request || task.id !== id) return;
    this.#due.add(key);
    await lab.world.time.run(1000);
    await lab.world.send({ ...JSON.parse(task.request), run: task.run + 1, rerun: 'all' });
    return key;
  }

  async #touch(bucket: string, change: (url: string) => Promise<unknown> | false) {
    const url = this.dice.pick(await this.lab.list(bucket))?.url;
    if (url) await change(url);
    return url;
  }

  async disturb() {
    const { lab, dice, project } = this;
    const { objects } = lab;
    const text = `by hand ${dice.upTo(3)}`;
    const edit = () => project.edit();
    const runSome = async () => {
      for (let left = dice.upTo(6); left > 0; left--) await this.deliver(0.9).then(() => this.runJob());
    };
    const [name, act] = dice.pick<[string, () => any]>([
      ...Array(5).fill(['edit', edit]),
      ...Array(3).fill(['run some', runSome]),
      ...Array(2).fill(['submit', () => this.submit().then(() => '')]),
      ...Array(2).fill(['interrupt', () => this.submit({ messages: dice.upTo(8) }).then(() => '')]),
      [
        'redo',
        () =>
          this.submit({
            redo: [project.isSheet ? 'all' : dice.pick(project.steps).name],
            messages: dice.upTo(20),
          }).then(() => ''),
      ],
      ['replace', () => this.#touch('gs://in/', (url) => objects.write(url, text))],
      [
        'add',
        () => this.#touch('gs://in/', (url) => objects.write(url.replace(/\w+\.txt$/, 'more.txt'), text)),
      ],
      ['remove', () => this.#touch('gs://in/', (url) => url.endsWith('more.txt') && objects.remove(url))],
      ...Array(2).fill(['delete', () => this.#touch('gs://out/', (url) => objects.remove(url))]),
      ['alter', () => this.#touch('gs://out/', (url) => objects.write(url, text))],
      ['failures', () => (this.#failureRate = 0.3)],
      ['restart', () => this.#restart()],
      ['start', () => lab.liveJobs.forEach((job) => job.status.state === 'QUEUED' && job.start())],
      ['cancel', () => lab.session.topics.publish('tasks', JSON.stringify({ action: 'cancel', id: 'p' }))],
      ['cancel a job', () => dice.pick(lab.liveJobs)?.end()],
      ['expire', () => this.drain().then(() => ((this.#copies.length = 0), lab.pass(31)))],
    ]);
    await lab.world.time.run(5000);
    this.story.push(`${name}: ${(await act()) ?? ''}`);
  }

  /** One submission that gets through has to put everything right, whatever is still under way. */
  async resumeAndCheck() {
    const { lab, project } = this;
    this.#failureRate = 0;
    await this.deliver();
    if (!(await this.submit())) {
      await this.drain();
      expect(await this.submit()).toBeDefined();
    }
    await this.drain();
    expect(await lab.state()).toBe('succeeded');
    expect(this.#needless).toEqual([]);

    const fresh = new Lab();
    fresh.program = program;
    for (const { url } of await this.foreign()) await fresh.objects.write(url, (await lab.text(url))!);
    await fresh.run(project.expand());
    expect(await fresh.state()).toBe('succeeded');
    const work = project.work();
    const read = new Set([...work.values()].flatMap(({ reads }) => reads));
    const compared = new Set<string>();
    for (const { url, metadata } of await fresh.list('gs://out/')) {
      const text = (await fresh.text(url))!;
      const key = text.slice(0, text.lastIndexOf(' '));
      if (!metadata || read.has(key)) continue;
      compared.add(key);
      expect(await lab.text(url), url).toBe(text);
    }
    expect(compared.size).toBe(work.size - read.size);
    expect((await this.submit())?.whys).toEqual([]);
  }

  async play(rounds: number) {
    for (const url of this.project.sources) await this.lab.objects.write(url, url);
    await this.submit();
    if (this.dice.chance(0.7)) await this.drain();
    for (let round = 0; round < rounds; round++) {
      for (let left = 1 + this.dice.upTo(8); left > 0; left--) await this.disturb();
      await this.resumeAndCheck();
      this.story.push('checked');
    }
  }
}

/** With this seed, a submission is interrupted between its marks and its cancels. */
const LEAVES_A_WAITING_PART = 218;
const { SEED, SEEDS = 30, FIRST = 0 } = process.env;
const seeds = SEED
  ? SEED.split(',').map(Number)
  : [...Array.from({ length: Number(SEEDS) }, (_, at) => Number(FIRST) + at), LEAVES_A_WAITING_PART];

it.each(seeds)('a resumed pipeline or sheet equals a fresh one (seed %i)', async (seed) => {
  const isLarge = seed % 30 === 29;
  sizes.areTiny = seed % 2 === 0;
  const trial = new Trial(seed, isLarge ? 205 : sizes.areTiny ? 3 + (seed % 5) : undefined);
  await trial.play(isLarge ? 2 : 3).catch((error) => {
    const { isSheet, written, rows } = trial.project;
    error.message += `\n${JSON.stringify({ isSheet, ...written, rows: rows.slice(0, 8) })}\n${trial.story.slice(-60).join('\n')}`;
    throw error;
  });
});
