import { useEffect, useRef } from 'preact/hooks';
import { groupPath, logPath, taskPath, useAddress, withQuery } from '../../address.ts';
import { useApi } from '../../api/client.ts';
import type { Group, ListedTask, TaskPage } from '../../api/types.ts';
import { counted, moment, knownCost, money, number } from '../../format.ts';
import { Bars, BudgetGauge, Gauge } from '../../parts/charts.tsx';
import { Card, Elapsed, Empty, Loaded, Page, Stat } from '../../parts/page.tsx';
import { Callout, countsInWords, Legend, Message, StateBadge, Waits } from '../../parts/reasons.tsx';
import { TaskTable } from '../../parts/task-table.tsx';
import { Timeline } from '../../parts/timeline.tsx';
import { GroupActions } from './actions.tsx';
import { type Step, StepGraph } from './graph.tsx';

const MOST_FAILURES = 8;
const MOST_SPANS = 1000;
/** A chosen step's tasks are scrolled to, unless this much of them is in view. */
const LEAST_SEEN_PX = 240;
/** Beyond this, the label `step` is used for something else than a pipeline's steps. */
const MOST_STEPS = 60;

function Failures({ group, step }: { group: Group; step?: string }) {
  const { failures, moreFailures, steps } = group;
  const causes = failures.filter(
    ({ labels, reason }) =>
      reason.code !== 'DEPENDENCY_FAILED' && (step === undefined || labels.step === step),
  );
  const shown = causes.slice(0, MOST_FAILURES);
  const { items, tasks } = steps.find(({ name }) => name === step) ?? group;
  const after = items.skipped;
  if (causes.length + after === 0) return null;
  const href = withQuery('/tasks', {
    group: group.name,
    label: step && `step=${step}`,
    state: ['failed', 'rejected'],
  });
  // The reply has the first failures only, and those with a cause of their own come first.
  const isCut = moreFailures > 0 && failures.at(-1)?.reason.code !== 'DEPENDENCY_FAILED';
  const count = `${isCut ? 'at least ' : ''}${number(causes.length)}`;
  return (
    <Card title={step ? `Failures in ${step}` : 'Failures'} aside={<a href={href}>See their tasks</a>}>
      <ul class="list">
        {shown.map(({ id, item, labels, state, reason, logs }) => (
          <li key={`${id} ${item}`} class="failure-line">
            <StateBadge state={state} />
            <div>
              <a href={taskPath(id)}>{item === undefined ? id : `${id}, item ${item}`}</a>
              {item !== undefined && (
                <small>
                  {Object.entries(labels)
                    .map((pair) => pair.join('='))
                    .join('  ')}
                </small>
              )}
              <p>
                <Message text={reason.message} />
              </p>
              <p class="muted">
                Fix: <Message text={reason.fix} />
              </p>
            </div>
            {logs && (
              <a class="button" href={logPath(id, item)}>
                Log
              </a>
            )}
          </li>
        ))}
      </ul>
      {causes.length > shown.length && (
        <small>
          These are the first {shown.length} of {count}.
        </small>
      )}
      {after > 0 && (
        <small>
          Skipped for coming after a failure: {counted(after, items.total > tasks ? 'item' : 'task')}.
        </small>
      )}
    </Card>
  );
}

function RunTimeline({ group }: { group: Group }) {
  const query = useApi<TaskPage>(
    withQuery('/tasks', { group: group.name, joins: 'false', limit: MOST_SPANS }),
    {
      tasksIn: ({ tasks }) => tasks.length,
    },
  );
  const spanOf = ({ id, state, startedAt, endedAt }: ListedTask) =>
    startedAt
      ? { from: startedAt, to: endedAt, tone: state, name: `${id}, ${state}`, href: taskPath(id) }
      : [];
  return (
    <Card title="Timeline" aside={query.data?.nextPage && `The newest ${number(MOST_SPANS)} tasks`}>
      <Loaded query={query}>
        {({ tasks }) => {
          if (!tasks.some(({ startedAt }) => startedAt))
            return <Empty title="No task has started">Each one appears here as a bar once it runs.</Empty>;
          const ofStep = ({ name }: Group['steps'][number]) => ({
            name: name ?? 'Tasks',
            spans: tasks.filter(({ labels }) => (labels.step ?? null) === name).flatMap(spanOf),
          });
          return (
            <Timeline
              isDense
              rows={
                group.steps.length > MOST_STEPS
                  ? [{ name: 'Tasks', spans: tasks.flatMap(spanOf) }]
                  : group.steps.map(ofStep)
              }
            />
          );
        }}
      </Loaded>
    </Card>
  );
}

function Body({ group }: { group: Group }) {
  const address = useAddress();
  const step = address.get('step');
  const { name, states, skipped, tasks, limits, waits, items, reason } = group;
  const steps = group.steps.filter((each): each is Step => each.name !== null);
  const unit = group.kind === 'sheet' ? 'rows' : 'items';
  // A step of unknown price may be the dearest.
  const dearest = group.steps.toSorted(
    (a, b) => Math.sign(b.unpricedTasks) - Math.sign(a.unpricedTasks) || b.costUsd - a.costUsd,
  );
  const chosen = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const top = step === undefined ? 0 : (chosen.current?.getBoundingClientRect().top ?? 0);
    if (top > innerHeight - LEAST_SEEN_PX) chosen.current?.scrollIntoView();
  }, [step]);
  return (
    <>
      {reason && !['TASKS_FAILED', 'CANCELLED'].includes(reason.code) && (
        <Callout reason={reason} tone={group.state} />
      )}
      <div class="stats">
        <Stat name="Succeeded" note={items.total > tasks ? `${unit}, in ${counted(tasks, 'task')}` : 'tasks'}>
          {number(items.succeeded)} of {number(items.total)}
        </Stat>
        {group.ended ? (
          <Stat
            name="Did not succeed"
            note={
              items.total > tasks ? `of its ${unit}` : countsInWords({ ...states, succeeded: 0 }, skipped)
            }
          >
            {number(items.failed)}
          </Stat>
        ) : (
          <Stat name="Running on" note={`for ${money(group.hourlyUsd)} an hour`}>
            {counted(group.vms, 'VM')}
          </Stat>
        )}
        <Stat name="Time" note={group.createdAt && `from ${moment(group.createdAt)}`}>
          <Elapsed from={group.createdAt} to={group.endedAt} />
        </Stat>
        <Stat
          name="Cost"
          href={withQuery('/costs', { group: name, period: '12m', by: 'machine' })}
          note={group.ended ? 'over all runs' : 'as of the last checks'}
        >
          {knownCost(group)}
        </Stat>
      </div>
      {steps.length > 1 && steps.length <= MOST_STEPS && (
        <Card title="Steps" aside={<Legend counts={states} skipped={skipped} />}>
          <StepGraph steps={steps} />
        </Card>
      )}
      {steps.length > MOST_STEPS && (
        <small>
          Its {number(steps.length)} steps are too many to draw. The most is {MOST_STEPS}.
        </small>
      )}
      <div ref={chosen} class="stack scroll-target">
        <Failures group={group} step={step} />
        <div class={steps.length > 0 || limits || waits.length > 0 ? 'split' : 'stack'}>
          <div class="stack">
            {step === undefined && <RunTimeline group={group} />}
            <Card
              title={step ? `Tasks of ${step}` : 'Tasks'}
              aside={step && <a href={groupPath(name)}>All steps</a>}
            >
              <TaskTable
                filter={{ group: name, label: step && `step=${step}` }}
                limit={15}
                empty={
                  <Empty title={step ? 'No task is in this step' : 'The records of its tasks have expired'} />
                }
              />
            </Card>
          </div>
          <div class="stack">
            {steps.length > 0 && (
              <Card title="Cost by step">
                <Bars
                  bars={dearest.map(({ name, costUsd, unpricedTasks }) => ({
                    name: name ?? 'No step',
                    value: costUsd,
                    text:
                      costUsd === 0 && unpricedTasks > 0
                        ? 'price unknown'
                        : knownCost({ costUsd, unpricedTasks }),
                  }))}
                />
              </Card>
            )}
            {limits && (
              <Card title="Limits">
                {limits.maxVms !== undefined && (
                  <Gauge name="VMs at once" used={limits.used.vms} limit={limits.maxVms} />
                )}
                {limits.maxCostUsd !== undefined && (
                  <BudgetGauge name="Budget" used={limits.spentUsd} limit={limits.maxCostUsd} />
                )}
              </Card>
            )}
            {waits.length > 0 && (
              <Card title="What waits, and why">
                <Waits waits={waits} group={name} />
              </Card>
            )}
          </div>
        </div>
      </div>
    </>
  );
}

export function GroupView({ name }: { name: string }) {
  const query = useApi<Group>(groupPath(name), { tasksIn: ({ tasks }) => tasks });
  const group = query.data;
  const missing = (
    <Empty title="No group has this name">
      Check its spelling, or look in <a href="/groups">the list</a>.
    </Empty>
  );
  // The key ends an open question when Back leads to another group, which would else be the one cancelled.
  return (
    <Page
      key={name}
      title={name}
      parent={{ name: 'Groups', href: '/groups' }}
      about={
        group?.kind &&
        { pipeline: 'A pipeline', sheet: 'A task over a sheet', dsub: 'A dsub job' }[group.kind]
      }
      badge={group && <StateBadge state={group.state} />}
      actions={group && <GroupActions group={group} />}
    >
      <Loaded query={query} missing={missing}>
        {(found) => <Body group={found} />}
      </Loaded>
    </Page>
  );
}
