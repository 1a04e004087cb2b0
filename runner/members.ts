/** Holds the inputs of a pipeline's task to what the present members wrote. */
import { linkSync, mkdirSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { filesOf, type StagedFile } from '../functions/job/files.ts';
import { fromFolder, isStamped, type Manifest, manifestSchema, mayBeOf } from '../functions/job/manifest.ts';
import type { MovedFile } from '../functions/job/result.ts';
import type { Objects, StoredObject } from '../functions/ports.ts';
import { byBucket, objectsAtAll, urlFinder } from '../functions/storage/many.ts';
import { matchesPattern, standsFor } from '../functions/storage/urls.ts';
import { append, listed, unique } from '../functions/words.ts';
import { type Blamed, type Named, type Progress, StepError } from './progress.ts';
import { say, type Vm } from './vm.ts';

const GONE = 'A task before this one wrote it, and it is gone. Submit the pipeline again.';
const ALTERED = 'It is no longer as a task before this one wrote it. Submit the pipeline again.';
const LEFT =
  'An earlier run or a dropped row left it, so it is not read. Put that row back, or copy it to another name.';

export class Members {
  readonly #vm: Vm;
  readonly #progress: Progress;
  readonly #manifest: Manifest;

  /** Undefined for a task of no pipeline. */
  static async of(vm: Vm, progress: Progress): Promise<Members | undefined> {
    const { pipeline, handovers = [] } = progress.description;
    if (pipeline === undefined) return undefined;
    const whole: Manifest = {};
    for (const { manifest, url } of handovers) {
      const data = url && (await vm.storage().read(url));
      if (url && !data) throw new StepError('download', [{ name: 'manifest', url }]);
      Object.assign(
        whole,
        data ? manifestSchema.parse(JSON.parse(new TextDecoder().decode(data))) : manifest,
      );
    }
    return new Members(vm, progress, whole);
  }

  constructor(vm: Vm, progress: Progress, manifest: Manifest) {
    [this.#vm, this.#progress, this.#manifest] = [vm, progress, manifest];
  }

  #entriesOf(input: string): Manifest[string] {
    return (Object.hasOwn(this.#manifest, input) && this.#manifest[input]) || [];
  }

  /** The objects of an input with `from`, in order. Each lies where an input of its URL would. */
  async writtenTo(
    storage: Objects,
    name: string,
    missing: Blamed[],
  ): Promise<(Named & { object: StoredObject })[]> {
    const entries = this.#entriesOf(name);
    const found = new Map<string, StoredObject[]>();
    for (const urls of byBucket(entries.map(({ url }) => url)).values()) {
      for await (const [object, matches] of objectsAtAll(storage, urls))
        for (const url of matches) append(found, url, object);
    }
    for (const { url, crc32c } of entries)
      if (crc32c && !found.has(url)) missing.push({ name, url, message: GONE });
    const objects = entries.flatMap(
      ({ url, results }) => found.get(url)?.filter((each) => mayBeOf(each, results)) ?? [],
    );
    return unique(objects).flatMap((object) =>
      filesOf('inputs', { [name]: object.url }).map(({ path }) => ({
        name,
        url: object.url,
        path: this.#vm.at(path),
        object,
      })),
    );
  }

  /** Of what a URL stands for, all but what the pipeline wrote in an earlier run or for a dropped row. */
  withoutLeftovers<Found extends { object: StoredObject }>(
    { name, url = '' }: StagedFile,
    found: Found[],
    missing: Blamed[],
  ): Found[] {
    const { pipeline = '', outputs } = this.#progress.description;
    const written = new Set(
      this.#entriesOf(name).flatMap((entry) => (entry.crc32c && standsFor(url, entry.url) ? entry.url : [])),
    );
    const present = new Set(found.map(({ object }) => object.url));
    for (const gone of written) if (!present.has(gone)) missing.push({ name, url: gone, message: GONE });
    // A task may write over the object that it reads.
    if (filesOf('outputs', outputs).some((output) => output.url === url)) written.add(url);
    const declared = new Map<string, Manifest[string]>();
    for (const entry of this.#entriesOf(name)) if (!entry.crc32c) append(declared, entry.url, entry);
    const outputsWith = urlFinder(declared.keys());
    for (const { object } of found) {
      const writers = outputsWith(object.url).flatMap((output) => declared.get(output) ?? []);
      if (writers.some(({ results }) => mayBeOf(object, results))) written.add(object.url);
    }
    const isLeft = ({ object }: Found): boolean =>
      !written.has(object.url) && !object.url.endsWith('/') && isStamped(object, pipeline);
    const [left, read] = [
      found.filter(isLeft).map(({ object }) => object.url),
      found.filter((each) => !isLeft(each)),
    ];
    if (left[0] === undefined) return found;
    if (read.length === 0) missing.push({ name, url: left[0], message: LEFT });
    const note = `${name} leaves out what earlier runs or dropped rows left: ${listed(left, 'and', 5)}.`;
    say(note);
    this.#progress.notes.push(note);
    return read;
  }

  /** Checks what was read, and links each file of a `from` into a numbered folder, beside any index of it. */
  arrange(read: Named[], moved: MovedFile[]): void {
    const checksums = new Map(
      Object.values(this.#manifest)
        .flat()
        .map(({ url, crc32c }) => [url, crc32c]),
    );
    const altered = moved.filter(({ url, crc32c }) => (checksums.get(url) ?? crc32c) !== crc32c);
    if (altered.length > 0)
      throw new StepError(
        'missing-input',
        altered.map(({ name, url }) => ({ name, url, message: ALTERED })),
      );

    const withoutEnding = (path: string): string => path.slice(0, path.length - extname(path).length);
    const byStem = new Map<string, string[]>();
    for (const path of unique(read.map((file) => file.path))) append(byStem, withoutEnding(path), path);
    const { handovers = [] } = this.#progress.description;
    for (const [input, pattern] of handovers.flatMap(({ paths }) => Object.entries(paths))) {
      const paths = read.flatMap(({ name, path }) => (name === input ? path : []));
      for (const [index, path] of paths.entries()) {
        const folder = this.#vm.at(
          `${fromFolder(input)}/${String(index + 1).padStart(String(paths.length).length, '0')}`,
        );
        const beside = [path, withoutEnding(path)].flatMap((stem) => byStem.get(stem) ?? []);
        mkdirSync(folder, { recursive: true });
        // The shell's * passes over a name that starts with a dot.
        for (const each of unique([
          path,
          ...beside.filter((other) => !matchesPattern(basename(pattern), basename(other))),
        ]))
          linkSync(each, `${folder}/${basename(each).replace(/^\./, '_.')}`);
      }
    }
  }
}
