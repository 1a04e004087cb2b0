/** Messages in dsub's terms: its flags for a request's fields, and local paths as they were typed. */
import { Command } from 'commander';
import type { Problem } from '../../functions/problem.ts';
import { withHostPaths } from '../local/host-files.ts';
import { withDsubFlags } from './flags.ts';

const FLAGS = new Set(withDsubFlags(new Command(), () => {}).options.map(({ long }) => long));
const FLAG_OF_FIELD: [RegExp, string][] = [
  [/^outputs\.DSUB_LOGS.*/, '--logging'],
  [/^(env|label|input|output|mount)s?\.([^.]*).*/, '--$1 $2'],
  [/^resources\.disk$/, '--disk-type'],
  [/^resources\.bootDisk$/, '--boot-disk-size'],
  [/^resources\.cpus/, '--min-cores'],
  [/^resources\.memory/, '--min-ram'],
  [/^resources\.accelerator$/, '--accelerator-type'],
  [/^(retry\.(spot|onDemand).*|resources\.provisioning)/, '--preemptible'],
  [/^retry(\.attempts)?$/, '--retries'],
  [/^billingProject/, '--user-project'],
  [/^network\.privateAddress/, '--use-private-address'],
  [/^(?:resources\.|network\.)?(\D+?)(\.\d+)?$/, '--$1'],
];

/** The flag that the user typed for a request's field. */
function flagOf(field: string): string {
  const [pattern = '', flag = ''] = FLAG_OF_FIELD.find(([each]) => each.test(field)) ?? [];
  return field
    .replace(pattern, flag)
    .replace(/^--\S+/, (word) => word.replace(/\.|(?=[A-Z])/g, '-').toLowerCase());
}

/** A request's fields within a sentence, such as resources.disk.size. */
const FIELD =
  /(?<![\w/.-])(?:(?:resources|network|retry)\.[a-zA-Z]+(?:\.(?:size|type|count|image))?|serviceAccount|billingProject|(?<=(?:[Ss]et|[Rr]emove|Raise) )(?:regions|zones|timeout))\b/g;
/** A field that a fix sets to an object, whose keys have a flag each. */
const WHOLE_OBJECT = /\b(resources\.\w+) to \{([^{}]*)\}/g;
/** A list that a fix gives to a flag, which takes it as words. */
const LIST = /(?<=--(?:regions|zones) to )\[[^\]]*\]/g;

/** A field that no flag sets keeps its name. */
export function inDsubWords(text: string): string {
  return withHostPaths(text)
    .replace(WHOLE_OBJECT, (_, name: string, entries: string) =>
      entries.replace(/"(\w+)":/g, `${name}.$1 to `).replaceAll(',resources', ' and resources'),
    )
    .replace(FIELD, (name) => (FLAGS.has(flagOf(name)) ? flagOf(name) : name))
    .replace(LIST, (list) => list.match(/[\w-]+/g)?.join(' ') ?? list);
}

export function inFlags({ field, message, fix, code }: Problem): Problem {
  return { code, field: flagOf(field), message: inDsubWords(message), fix: inDsubWords(fix) };
}

export function describeProblem(problem: Problem): string {
  const { field, message, fix } = inFlags(problem);
  return `${field}: ${message} ${fix}`;
}
