/** `--provider local`. A job runs to its end in this process, and its rows are kept for `dstat` and `--after`. */
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import type { Session } from '../../functions/api/session.ts';
import { hostFileUrl } from '../local/host-files.ts';
import { findRows, matches, type Row, type RowFilter, rowSchema } from './rows.ts';

const folder = () =>
  join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'batchwright', 'dsub');

/** The URL of a file on this machine. A folder keeps its slash. */
export function localUrl(location: string): string {
  const isPath = location !== '' && !/^[a-z]+:\/\//.test(location);
  return hostFileUrl(isPath ? resolve(location) + (location.endsWith('/') ? '/' : '') : location) ?? location;
}

export async function keepRows(session: Session, id: string): Promise<void> {
  const rows = (await findRows(session, { jobs: [id] })).map((row) => ({ ...row, provider: 'local' }));
  // A row holds the job's variables.
  await mkdir(folder(), { recursive: true, mode: 0o700 });
  await writeFile(join(folder(), `${Date.now()}.${id}.json`), JSON.stringify(rows));
}

export async function localRows(filter: RowFilter): Promise<Row[]> {
  const found: Row[][] = [];
  await mkdir(folder(), { recursive: true, mode: 0o700 });
  for (const name of (await readdir(folder())).sort().reverse()) {
    const [, id] = /^\d+\.(.*)\.json$/.exec(name) ?? [];
    if (id === undefined || filter.jobs?.includes(id) === false) continue;
    const rows = z.array(rowSchema).parse(JSON.parse(await readFile(join(folder(), name), 'utf8')));
    found.push(rows.filter((row) => matches(row, filter)));
  }
  return found.flat().slice(0, filter.limit);
}
