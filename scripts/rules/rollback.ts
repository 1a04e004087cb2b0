import { changesBetween, documentsOf } from '../../functions/activation/changes.ts';
import { checkRulebook } from '../../functions/activation/check.ts';
import { queryRules, RULES } from '../../functions/activation/records.ts';
import { readState } from '../../functions/activation/state.ts';
import { readDocuments } from '../../functions/activation/versions.ts';
import type { Store, Write } from '../../functions/ports.ts';
import { isRecord } from '../../functions/is-record.ts';
import { commitAll } from './collection.ts';
import { findVersion } from './history.ts';
import type { Target, Written } from './load.ts';
import { Refused } from './refused.ts';

/** Undoing the last edit means, after a refusal, going back to the version that still serves. */
async function beforeLastEdit(store: Store): Promise<string> {
  const { pointer, status } = await readState(store);
  const version = status?.state === 'refused' ? pointer?.version : pointer?.earlier[0];
  if (version) return version;
  throw new Refused('There is no earlier version to go back to. "batchwright rules history" lists them.');
}

/** Rewrites the documents. Moving only the pointer would last until the next sweep. */
export async function rollBack(
  { store, deployment, clock = Date }: Target,
  name?: string,
  { dryRun = false }: { dryRun?: boolean } = {},
): Promise<Written & { version: string }> {
  const version = name === undefined ? await beforeLastEdit(store) : await findVersion(store, name);
  const wanted = await readDocuments(store, version);
  const checked = await checkRulebook(wanted, { deployment, now: clock.now() });
  if (!checked.ok) throw new Refused(`Rulebook ${version} no longer passes the checks.`, checked.errors);

  const { documents } = await queryRules(store);
  const revisions = new Map(documents.map(({ id, revision }) => [id, revision]));
  const changes = changesBetween(documentsOf(documents), wanted);
  const writes = [...changes.added, ...changes.changed, ...changes.removed].map((id): Write => {
    const [target, fields, ifRevision] = [{ collection: RULES, id }, wanted[id], revisions.get(id)];
    if (!isRecord(fields)) return { kind: 'delete', ...target, ifRevision };
    return ifRevision
      ? { kind: 'set', ...target, fields, ifRevision }
      : { kind: 'create', ...target, fields };
  });
  if (dryRun || writes.length === 0) return { version, changes };
  return { version, changes, revision: await commitAll(store, writes) };
}
