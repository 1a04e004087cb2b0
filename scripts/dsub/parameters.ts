/** dsub's parameters, from its flags and from the rows of a `--tasks` file. */
import { UserError } from '../../functions/problem.ts';
import { readDelimited } from '../files/sheet/delimited.ts';
import {
  ALL_COLUMN_FLAGS,
  type ColumnFlag,
  isColumnFlag,
  splitDsubHeading,
} from '../files/sheet/dsub-headings.ts';
import { usualHeader } from '../files/sheet/table.ts';
import { errorOf } from '../files/text.ts';
import { type DsubFlags, OWN_LABELS } from './flags.ts';

export interface Parameter {
  flag: ColumnFlag | 'mount';
  /** Empty for a file that dsub numbers. */
  name: string;
  value: string;
}

export interface TaskRow {
  /** Its row in the file, from 1, not counting the header and empty lines. Absent without `--tasks`. */
  number?: number;
  /** Starts a message about this row. */
  place: string;
  parameters: Parameter[];
}

export function parametersOf(flags: DsubFlags): Parameter[] {
  const read = (flag: Parameter['flag'], words: string[]) =>
    words.map((word): Parameter => {
      // A word with no name is a file's URL, which may hold = itself; or else a name with no value.
      const [, name, value = ''] = /^((?:(?!:\/\/)[^=])*)=(.*)$/s.exec(word) ?? [];
      if (name !== undefined) return { flag, name, value };
      return flag === 'env' || flag === 'label'
        ? { flag, name: word, value }
        : { flag, name: '', value: word };
    });
  return [
    ...read('env', flags.env),
    ...read('label', flags.label),
    ...read('input', flags.input),
    ...read('input-recursive', flags.inputRecursive),
    ...read('output', flags.output),
    ...read('output-recursive', flags.outputRecursive),
    ...read('mount', flags.mount),
  ];
}

function readRange(words: string[]): { first: number; last: number } {
  if (words.length === 0) return { first: 1, last: Infinity };
  const [, from, dash, to] = /^(\d+)(?:(-)(\d*))?$/.exec(words.join(' ')) ?? [];
  const [first, last] = [Number(from), dash ? Number(to || Infinity) : Number(from)];
  if (first >= 1 && last >= first) return { first, last };
  throw new UserError(
    `--tasks: ${words.join(' ')} is not a range of rows. Give M, M- or M-N, counted from 1.`,
  );
}

function readHeading(heading: string, place: string): Omit<Parameter, 'value'> {
  // A heading with no flag is a variable.
  const { flag, typed: name } = splitDsubHeading(heading) ?? { flag: 'env', typed: heading };
  if (isColumnFlag(flag) && (name || flag.includes('put'))) return { flag, name };
  throw new UserError(
    `${place}${JSON.stringify(heading)} is not a heading. Give one of ${ALL_COLUMN_FLAGS}, and a name.`,
  );
}

/** `range` is what follows the file's name after `--tasks`. */
export function readTaskRows(text: string, path: string, range: string[]): TaskRow[] {
  const { first, last } = readRange(range);
  const table = readDelimited(text, path);
  if ('code' in table) throw errorOf(path, table);
  const [header = { line: 1, cells: [] }, ...rows] = table.rows;
  const below = rows[usualHeader(table.rows) - 1];
  if (below)
    throw new UserError(
      `${path}, line ${header.line}: a title or a comment stands above the headings, which are on line ${below.line}. Remove all above them.`,
    );
  const headings = header.cells.slice(0, header.cells.findLastIndex(Boolean) + 1);
  const columns = headings.map((heading) => readHeading(heading, `${path}, line ${header.line}: `));

  const chosen = rows.slice(first - 1, last);
  if (chosen.length === 0) {
    const which = range.length > 0 ? ` in the range ${range.join('')}` : ' below its header';
    throw new UserError(`--tasks: ${path} has no row${which}.`);
  }
  return chosen.map(({ line, cells, hasQuotedHash }, offset) => {
    const place = `${path}, line ${line}: `;
    if (cells[0]?.startsWith('#') && !hasQuotedHash)
      throw new UserError(
        `${place}the row starts with #, and may be commented out. Remove it, or put double quotes around that cell.`,
      );
    if (cells.length < columns.length || cells.slice(columns.length).some(Boolean)) {
      throw new UserError(
        `${place}the row has ${cells.length} cells, and the header ${columns.length}. Part them by one tab each.`,
      );
    }
    const parameters = columns.map((column, index) => ({ ...column, value: cells[index] ?? '' }));
    return { number: first + offset, place, parameters };
  });
}

/** Numbers the files that have no name, and refuses a name that is given twice. */
export function withNames(parameters: Parameter[], place: string): Parameter[] {
  const counts = new Map<string, number>();
  const seen = new Set<string>();
  return parameters.map((parameter) => {
    const { flag } = parameter;
    let { name } = parameter;
    if (!name && flag !== 'env' && flag !== 'label') {
      const stem = flag.replace('-recursive', '').toUpperCase();
      name = `${stem}_${counts.get(stem) ?? 0}`;
      counts.set(stem, (counts.get(stem) ?? 0) + 1);
    }
    if (/^DSUB_LOGS?$/.test(name))
      throw new UserError(`${place}--${flag} ${name}: --logging uses that name. Choose another.`);
    if (flag === 'label' && OWN_LABELS.has(name))
      throw new UserError(
        `${place}--label ${name}: dstat and ddel find tasks by that label. Choose another.`,
      );
    const key = `${flag === 'label'} ${name}`;
    if (seen.has(key)) throw new UserError(`${place}--${flag} ${name}: that name is given twice. Keep one.`);
    seen.add(key);
    return { ...parameter, name };
  });
}
