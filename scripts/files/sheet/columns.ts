// What each column of a sheet sets.
import { nearest } from '../../../functions/request/nearest.ts';
import { Mistake, quote } from '../../../functions/request/scalars.ts';
import type { Item, TaskRequest } from '../../../functions/request/types.ts';
import { readVariableName } from '../../../functions/request/variables.ts';
import { DSUB_MARK } from './table.ts';

export interface Column {
  index: number;
  heading: string;
  kind: keyof Item;
  name: string;
  /** Its cells are folders, with or without the closing slash. */
  recursive: boolean;
}

const FLAGS = new Map<string, keyof Item>([
  ['env', 'env'],
  ['input', 'inputs'],
  ['input-recursive', 'inputs'],
  ['output', 'outputs'],
  ['output-recursive', 'outputs'],
  ['label', 'labels'],
]);
const KINDS = ['env', 'inputs', 'outputs', 'labels'] as const;
/** A column called "path" must not become the shell's own variable. */
const SHELL_VARIABLES =
  /^(PATH|HOME|USER|PWD|SHELL|LANG|TMPDIR|HOSTNAME|RANDOM|SECONDS|UID|IFS|TERM|GROUPS)$/;

const sameLetters = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

const programOf = ({ script, command }: TaskRequest) => script ?? command?.join(' ') ?? '';

/** The name as the task spells it, where it differs only in letter case. */
function asInTask(name: string, task: TaskRequest): string {
  const text = programOf(task);
  const declared = (['env', 'inputs', 'outputs'] as const).flatMap((kind) => Object.keys(task[kind]));
  const used = Array.from(text.matchAll(/\$\{?(\w+)/g), ([, word = '']) => word);
  const spellings = [...declared, ...used].filter((word) => sameLetters(word, name));
  if (spellings.includes(name)) return name;
  return spellings.find((word) => !SHELL_VARIABLES.test(word) && !text.includes(`${word}=`)) ?? name;
}

function splitHeading(heading: string): { flag?: string; typed: string } {
  if (DSUB_MARK.test(heading)) {
    const [, flag = '', typed = ''] = /^([^\s=]*)[\s=]*(.*)$/s.exec(heading.replace(DSUB_MARK, '')) ?? [];
    return { flag: flag.toLowerCase().replace('_', '-'), typed };
  }
  const [, flag, typed = heading] = /^(env|input|output|label)s?\.(.+)$/i.exec(heading) ?? [];
  return { flag: flag?.toLowerCase(), typed };
}

/** `earlier` are the columns to its left. */
export function readColumn(
  heading: string,
  index: number,
  task: TaskRequest,
  earlier: readonly Column[],
): Column | Mistake {
  if (heading === '#NAME?') {
    return new Mistake('was taken for a formula by Excel', "Type it again with ' first, or as inputs.NAME.");
  }
  const { flag, typed } = splitHeading(heading);
  const flagged = flag === undefined ? undefined : FLAGS.get(flag);
  if (flag !== undefined && !flagged) {
    const near = nearest(flag, FLAGS.keys());
    const fix = near ? `Did you mean --${near}?` : `Use one of --${[...FLAGS.keys()].join(', --')}.`;
    return new Mistake('is not a known kind of column', fix, 'UNKNOWN_FIELD');
  }
  const recursive = flag?.endsWith('recursive') ?? false;
  if (flagged === 'labels' && typed) {
    const name = Object.keys(task.labels).find((key) => sameLetters(key, typed)) ?? typed;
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
  const tidied = /^\w+$/.test(typed)
    ? typed
    : typed
        .split(/[\s.()#/-]+/)
        .filter(Boolean)
        .join('_');
  const name = readVariableName(asInTask(typed ? tidied : numbered, task));
  if (name instanceof Mistake) return name;
  const declared = KINDS.find((kind) => kind !== 'labels' && Object.hasOwn(task[kind], name));
  return { index, heading, kind: flagged ?? declared ?? 'env', name, recursive };
}

/** What a person could not tell from the heading. */
export function* notesOn(
  column: Column,
  firstValue: string | undefined,
  task: TaskRequest,
): Generator<string> {
  const { flag, typed } = splitHeading(column.heading);
  const title = `Column ${quote(column.heading)}`;
  if (typed !== column.name) yield `${title} sets ${column.kind}.${column.name}.`;
  if (flag || column.kind !== 'env') return;
  if (firstValue?.startsWith('gs://')) {
    yield `${title} is passed as text. To have its files copied, head it "inputs.${column.name}" or "outputs.${column.name}".`;
  }
  // A misspelt heading, or the first row of a list that has no header.
  if (!Object.hasOwn(task.env, column.name) && !programOf(task).split(/\W+/).includes(column.name)) {
    yield `${title} sets the variable ${column.name}, which the task does not mention.`;
  }
}
