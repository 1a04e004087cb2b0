import type { Rulebook } from '../../rulebook/rulebook.ts';
import { poolParams, type PoolParams } from '../../rulebook/stages/request.ts';

/** The pools that the rules in force name, whether or not a task has been in them. */
export function declaredIn({ rules }: Rulebook): PoolParams[] {
  return rules.request.flatMap(({ enabled, event }) =>
    enabled && event.type === 'pool' ? poolParams.parse(event.params) : [],
  );
}
