// Publishers cannot write to the store, so a submission's changes to its members arrive as messages.
import { z } from 'zod';
import type { Ports } from '../../ports.ts';
import { rounds } from '../documents.ts';
import { holderOf, memberSchema, memberWrite, readMembers, type StoredMember } from './member.ts';

/** One commit takes them all. */
export const MOST_MARKS = 400;

const ownFields = { pipeline: true, markedIn: true, sentAt: true, replaces: true } as const;
const markSchema = z.union([
  memberSchema.strip().omit(ownFields),
  memberSchema.strip().pick({ id: true, isDropped: true, row: true }),
]);
/** With a state, a mark replaces the member. Without, it drops or keeps one that is stored. */
export type Mark = z.infer<typeof markSchema>;

export const marksSchema = z.object({
  action: z.literal('mark'),
  pipeline: z.string().min(1),
  submission: z.int().positive(),
  members: z.array(markSchema).min(1).max(MOST_MARKS),
});
export type Marks = z.infer<typeof marksSchema>;

/** A repeated or late message changes nothing, so the order of a submission's messages does not matter. */
function marked(
  mark: Mark,
  stored: StoredMember | undefined,
  marks: Marks,
  sentAt: number,
): StoredMember | undefined {
  const { pipeline, submission } = marks;
  const before = stored?.pipeline === pipeline ? stored : undefined;
  if (before && before.markedIn >= submission) return undefined;
  if (!('state' in mark)) return before && { ...before, isDropped: undefined, ...mark, markedIn: submission };
  const replaces = before && holderOf(before);
  const fresh = { ...mark, pipeline, sentAt, replaces, document: stored?.document };
  // The member's task may have come first.
  return {
    ...fresh,
    ...(before && before.since >= mark.since && { replaces: undefined, ...before }),
    markedIn: submission,
  };
}

export async function takeMarks({ store, clock }: Ports, marks: Marks, sentAt: number): Promise<void> {
  const members = [...new Map(marks.members.map((mark) => [mark.id, mark])).values()];
  for (const _round of rounds(marks.pipeline)) {
    const stored = await readMembers(
      store,
      members.map(({ id }) => id),
    );
    const writes = members
      .flatMap((mark, index) => marked(mark, stored[index], marks, sentAt) ?? [])
      .map((member) => memberWrite(store, member, clock.now()));
    if (writes.length === 0 || (await store.commit(writes))) return;
  }
}
