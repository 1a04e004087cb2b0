// What each column of a sheet sets.
import { VARIABLE_KINDS } from '../../../functions/request/consistency.ts';
import { nearest } from '../../../functions/request/nearest.ts';
import { Mistake, quote } from '../../../functions/request/scalars.ts';
import { fieldsByPath } from '../../../functions/request/schema.ts';
import type { Item, TaskRequest } from '../../../functions/request/types.ts';
import { unknownField } from '../../../functions/request/unknown-field.ts';
import { readVariableName } from '../../../functions/request/variables.ts';
import { ALL_COLUMN_FLAGS, COLUMN_FLAGS, isColumnFlag, splitDsubHeading } from './dsub-headings.ts';
import type { ExpectedColumns } from './table.ts';

export interface Column {
  index: number;
  heading: string;
  kind: keyof Item | 'resources';
  name: string;
  /** Its cells are folders, with or without the closing slash. */
  recursive: boolean;
}

const KINDS = ['env', 'inputs', 'outputs', 'labels'] as const;
/** A column called "path" must not become the shell's own variable. */
const SHELL_VARIABLES =
  /^(PATH|HOME|USER|PWD|SHELL|LANG|TMPDIR|HOSTNAME|RANDOM|SECONDS|UID|IFS|TERM|GROUPS)$/;

/** The fields of a request that are the same for all rows, though a heading may look as if it set one. */
const SHARED_FIELDS = /^(secrets|mounts|network|retry|group|registry)\./i;

/** A task, and the words of its script. */
export interface TaskNames {
  task: TaskRequest;
  words: Set<string>;
  /** The variables that the task declares or its script reads. */
  variables: Set<string>;
  /** Each of those by its lower case, but for what the shell or the script sets itself. */
  spellings: Map<string, string>;
  /** What the script reads, and nothing sets. */
  unset: string[];
}

export function namesIn(task: TaskRequest): TaskNames {
  const text = task.script ?? task.command?.join(' ') ?? '';
  const found = (pattern: RegExp) => new Set(Array.from(text.matchAll(pattern), ([, word = '']) => word));
  const declared = (['env', 'inputs', 'outputs'] as const).flatMap((kind) => Object.keys(task[kind]));
  const variables = new Set([...declared, ...found(/\$\{?([A-Za-z_]\w*)/g)]);
  // NAME=$NAME is an argument, as Picard and Hydra take them.
  const assigned = found(/\b(\w+)=(?!["']?\$\{?\1\b)/g);
  const settable = [...variables].filter((word) => !SHELL_VARIABLES.test(word) && !assigned.has(word));
  // These commands set the words after them, and ${NAME:-x} needs no value.
  const targets = found(
    /\b(?:for|select|read|readarray|mapfile|getopts|declare|local|printf -v)\b([^$;\n]*)/g,
  );
  const elsewhere = new Set([...[...targets].join(' ').split(/\W+/), ...found(/\$\{(\w+):?[-=+]/g)]);
  const isSet = (word: string) => VARIABLE_KINDS.some((kind) => Object.hasOwn(task[kind], word));
  return {
    task,
    words: found(/(\w+)/g),
    variables,
    spellings: new Map(settable.toReversed().map((word) => [word.toLowerCase(), word])),
    unset: settable.filter((word) => !elsewhere.has(word) && !isSet(word) && !/^(BATCH|N[FR]$)/.test(word)),
  };
}

/** A heading as a variable's name. Terra heads its first column `entity:NAME`. */
function tidyHeading(heading: string): string {
  if (/^\w+$/.test(heading)) return heading;
  const words = heading.replace(/^(entity|membership|update):/i, '').split(/[\s.:()#/-]+/);
  return words.filter(Boolean).join('_');
}

/** A heading without its kind, such as `inputs.`, as a variable's name. */
export const bareName = (heading: string): string => tidyHeading(splitHeading(heading).typed);

export function expectedBy({ task, words, spellings, unset }: TaskNames): ExpectedColumns {
  const has = (heading: string) => {
    if (heading === '#NAME?' || splitHeading(heading).flag !== undefined) return true;
    const name = tidyHeading(heading);
    // A script in another language names its variables without a $.
    const isNamed = words.has(name) && /^[A-Z][A-Z\d_]+$/.test(name);
    return isNamed || spellings.has(name.toLowerCase()) || Object.hasOwn(task.labels, name);
  };
  return { has, needed: unset.map((name) => `$${name}`) };
}

function splitHeading(heading: string): { flag?: string; typed: string } {
  const dsub = splitDsubHeading(heading);
  if (dsub) return dsub;
  const [, flag, typed = heading] = /^(env|input|output|label|resource)s?\.(.+)$/i.exec(heading) ?? [];
  return { flag: flag?.toLowerCase(), typed };
}

/** The dotted fields within `resources`, by their lower case. */
function resourceFields(): Map<string, string> {
  const within = [...fieldsByPath()].filter(([path]) => /^resources\b/.test(path));
  const fields = within.flatMap(([path, names]) =>
    names.map((name) => `${path}.${name}`.replace('resources.', '')),
  );
  return new Map(fields.map((field) => [field.toLowerCase(), field]));
}

function resourceColumn(heading: string, index: number, typed: string): Column | Mistake {
  const name = resourceFields().get(typed.toLowerCase());
  if (name) return { index, heading, kind: 'resources', name, recursive: false };
  const path = ['resources', ...typed.split('.')];
  return unknownField(path.at(-1) ?? '', path.slice(0, -1), undefined);
}

/** `earlier` are the columns to its left. */
export function readColumn(
  heading: string,
  index: number,
  { task, variables, spellings }: TaskNames,
  earlier: readonly Column[],
): Column | Mistake {
  if (heading === '#NAME?') {
    return new Mistake('was taken for a formula by Excel', "Type it again with ' first, or as inputs.NAME.");
  }
  const { flag, typed } = splitHeading(heading);
  if (flag === 'resource') return resourceColumn(heading, index, typed);
  if (SHARED_FIELDS.test(heading)) {
    const fix = 'Set it in the task. Columns set env, inputs, outputs, labels and resources.';
    return new Mistake('names a field that is the same for all rows', fix, 'UNKNOWN_FIELD');
  }
  const flagged = flag !== undefined && isColumnFlag(flag) ? COLUMN_FLAGS[flag] : undefined;
  if (flag !== undefined && !flagged) {
    const near = nearest(flag, Object.keys(COLUMN_FLAGS));
    const fix = near ? `Did you mean --${near}?` : `Use one of ${ALL_COLUMN_FLAGS}.`;
    return new Mistake('is not a known kind of column', fix, 'UNKNOWN_FIELD');
  }
  const recursive = flag?.endsWith('recursive') ?? false;
  if (flagged === 'labels' && typed) {
    const name = Object.keys(task.labels).find((key) => key === typed.toLowerCase()) ?? typed;
    return { index, heading, kind: flagged, name, recursive };
  }

  // dsub numbers the files that have no name.
  const stem = flagged === 'inputs' ? 'INPUT_' : flagged === 'outputs' ? 'OUTPUT_' : '';
  const numbered =
    stem &&
    stem + earlier.filter((column) => column.kind === flagged && !splitHeading(column.heading).typed).length;
  if (!typed && !numbered) return new Mistake('has no name', `Write it as ${quote(`${heading} NAME`)}.`);
  if (typed.includes('://'))
    return new Mistake('is a URL, not a name', 'Add a header line, such as "inputs.READS".');
  const tidied = typed ? tidyHeading(typed) : numbered;
  const name = readVariableName(
    variables.has(tidied) ? tidied : (spellings.get(tidied.toLowerCase()) ?? tidied),
  );
  if (name instanceof Mistake) return name;
  const declared = KINDS.find((kind) => kind !== 'labels' && Object.hasOwn(task[kind], name));
  return { index, heading, kind: flagged ?? declared ?? 'env', name, recursive };
}

/** What a person could not tell from the heading. */
export function* notesOn(
  column: Column,
  firstValue: string | undefined,
  { task, words }: TaskNames,
): Generator<string> {
  const { flag, typed } = splitHeading(column.heading);
  const title = `Column ${quote(column.heading)}`;
  if (typed !== column.name) yield `${title} sets ${column.kind}.${column.name}.`;
  if (flag || column.kind !== 'env') return;
  if (firstValue?.startsWith('gs://')) {
    yield `${title} is passed as text. To have its files copied, head it "inputs.${column.name}" or "outputs.${column.name}".`;
  }
  if (!Object.hasOwn(task.env, column.name) && !words.has(column.name)) {
    const resource = resourceFields().get(column.name.toLowerCase());
    const hint = resource ? ` To size each row by it, head it "resources.${resource}".` : '';
    yield `${title} sets the variable ${column.name}, which the task does not mention.${hint}`;
  }
}
