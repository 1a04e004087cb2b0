import { getFiles, type ItemFiles, type TaskFiles } from '../../../functions/api/files.ts';
import type { Session } from '../../../functions/api/session.ts';
import { UserError } from '../../../functions/problem.ts';
import { print, printable, printJson, table } from '../../terminal/output.ts';
import type { TaskFlags } from './connection.ts';
import { showUnknown } from './show.ts';

export interface FilesFlags extends TaskFlags {
  files?: boolean;
  item?: number;
}

function describeItem({ item, node, run, attempt, recorded, inputs, outputs, notes }: ItemFiles): string {
  const whose = item !== undefined ? `Item ${item}, run` : node !== undefined ? `Node ${node}, run` : 'Run';
  const title = `${whose} ${run}, attempt ${attempt}`;
  if (!recorded) return `${title}: it left no result, or its result is gone.`;
  const rows = Object.entries({ read: inputs, wrote: outputs }).flatMap(([verb, files]) =>
    files.map(({ name, generation, size, crc32c, url }) => [verb, name, generation, size, crc32c, url]),
  );
  const head = ['', 'NAME', 'GENERATION', 'BYTES', 'CRC32C', 'URL'];
  // A note stands for a list that was too long to keep.
  const none = notes.length > 0 ? 'no object is listed' : 'no object was read or written';
  return [
    rows.length > 0 ? `${title}\n${table(head, rows)}` : `${title}: ${none}.`,
    ...notes.map((note) => `  Note: ${printable(note)}`),
  ].join('\n');
}

function describeFiles(id: string, { files }: TaskFiles): string {
  return files.map(describeItem).join('\n\n') || `No job that ran ${printable(id)} has ended.`;
}

export async function showFiles(session: Session, id: string, flags: FilesFlags): Promise<void> {
  if (!flags.files) throw new UserError('--item goes with --files.');
  if (flags.group !== undefined) throw new UserError("--files takes one task's id, and no --group.");
  const files = await getFiles(session, id, { item: flags.item });
  if (!files) showUnknown(id);
  else if (flags.json) printJson(files);
  else print(describeFiles(flags.item === undefined ? id : `item ${flags.item} of ${id}`, files));
}
