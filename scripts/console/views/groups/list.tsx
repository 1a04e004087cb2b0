import { groupPath, useAddress } from '../../address.ts';
import { useApi } from '../../api/client.ts';
import type { GroupList } from '../../api/types.ts';
import { counted, dotted, knownCost, number } from '../../format.ts';
import { Ago, Elapsed, Empty, Loaded, LookUp, Page } from '../../parts/page.tsx';
import { countsInWords, Progress, StateBadge } from '../../parts/reasons.tsx';

const MOST_SHOWN = 200;
/** A count of more rests for seconds before it is made again. */
const MANY_TASKS = 1000;

function GroupRow({ group }: { group: GroupList['groups'][number] }) {
  const { name, team, state, states, skipped, tasks, items, createdAt, endedAt } = group;
  const { total, succeeded, failed } = items;
  // A sheet's few tasks say little of its rows.
  const byItem = total > tasks;
  const counts = byItem
    ? { succeeded, failed, [states.running ? 'running' : 'waiting']: total - succeeded - failed }
    : states;
  return (
    <tr>
      <td class="main">
        <a href={groupPath(name)}>{name}</a>
        <small>{dotted(team, countsInWords(states, skipped))}</small>
      </td>
      <td>
        <StateBadge state={state} />
      </td>
      <td class="optional progress-cell">
        <Progress counts={counts} skipped={byItem ? items.skipped : skipped} />
        <small>
          {number(succeeded)} of {counted(total, byItem ? 'item' : 'task')}
        </small>
      </td>
      <td class="figure optional">
        <Elapsed from={createdAt} to={endedAt} />
      </td>
      <td class="figure cost">{knownCost(group)}</td>
      <td class="figure optional muted">{createdAt && <Ago time={createdAt} />}</td>
    </tr>
  );
}

export function GroupsView() {
  const { go } = useAddress();
  const query = useApi<GroupList>('/groups', { tasksIn: ({ read }) => read });
  return (
    <Page
      title="Groups"
      about="Pipelines, sheets and sweeps."
      actions={<LookUp label="Group name" onOpen={(name) => go(groupPath(name))} />}
    >
      <div class="card">
        <Loaded query={query}>
          {({ groups, read, isPartial }) => (
            <>
              {groups.length === 0 ? (
                <Empty title="No groups yet">
                  Submit a pipeline or a sheet, or give requests the field <code>group</code>.
                </Empty>
              ) : (
                <table>
                  <thead>
                    <tr>
                      <th>Group</th>
                      <th>State</th>
                      <th class="optional">Progress</th>
                      <th class="figure optional">Time</th>
                      <th class="figure cost">Cost</th>
                      <th class="figure optional">Submitted</th>
                    </tr>
                  </thead>
                  <tbody>
                    {groups.slice(0, MOST_SHOWN).map((group) => (
                      <GroupRow key={`${group.team} ${group.name}`} group={group} />
                    ))}
                  </tbody>
                </table>
              )}
              {read > MANY_TASKS && (
                <small>
                  Counted <Ago time={new Date(query.dataUpdatedAt).toISOString()} />. A group's own view may
                  be newer.
                </small>
              )}
              {(isPartial || groups.length > MOST_SHOWN) && (
                <small>
                  These are the newest {MOST_SHOWN} groups at most, counted over the newest 10,000 tasks. Open
                  any group by its name to see all of it.
                </small>
              )}
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
