// A group's summary as people read it.
import { LIVE_STATES, TERMINAL_STATES } from '../../../functions/states.ts';
import type { GroupFailure, GroupSummary } from '../../../functions/api/group.ts';
import { andUnpriced, counted } from '../../../functions/words.ts';
import { formatProblems, money, printable, table } from '../../terminal/output.ts';
import { describeLabels, describeReason, tally } from './show.ts';

const FAILURES_SHOWN = 20;

function stepsTable({ steps, states, items, tasks }: GroupSummary): string {
  const present = [...LIVE_STATES, ...TERMINAL_STATES].filter((state) => states[state]);
  const hasArrays = items.total > tasks;
  const head = [
    'STEP',
    'TASKS',
    ...present.map((state) => state.toUpperCase()),
    ...(hasArrays ? ['ITEMS'] : []),
  ];
  const rows = steps.map((step) => [
    step.name ?? '(none)',
    step.tasks,
    ...present.map((state) => step.states[state] ?? '-'),
    ...(hasArrays ? [`${step.items.succeeded} of ${step.items.total} succeeded`] : []),
    money(step.costUsd) + andUnpriced(step),
    step.after.join(', '),
  ]);
  return table([...head, 'COST', 'AFTER'], rows);
}

function describeFailure({ id, item, labels, reason, logs }: GroupFailure): string {
  const title = `${id}${item === undefined ? '' : `, item ${item}`}  ${describeLabels(labels)}`.trimEnd();
  return `${printable(title)}\n${formatProblems([reason])}${logs ? `\n    Log: ${printable(logs)}` : ''}`;
}

function* sectionsOf(group: GroupSummary): Generator<string> {
  const { tasks, states, skipped, items, vms, limits, waits, failures, unreadable } = group;
  const { total, ...outcomes } = items;
  const facts = [
    [
      'Tasks',
      tasks > 0
        ? `${tasks}: ${tally({ ...states, failed: (states.failed ?? 0) - skipped, skipped })}`
        : 'none',
    ],
    [
      'Items',
      total > tasks
        ? `${total}: ${tally({ ...outcomes, failed: items.failed - items.skipped, unfinished: total - items.succeeded - items.failed })}`
        : '',
    ],
    ['Running', vms > 0 ? `${counted(vms, 'VM')}, ${money(group.hourlyUsd)} an hour` : ''],
    [
      'Cost',
      `${money(group.costUsd)}${andUnpriced(group)}, over all runs${vms > 0 ? '; running jobs count as of their last check' : ''}`,
    ],
    [
      'Limits',
      [
        limits?.maxVms && `${counted(limits.maxVms, 'VM')} at once`,
        limits?.maxCostUsd && `${money(limits.maxCostUsd)} in all`,
      ]
        .filter(Boolean)
        .join(', '),
    ],
    ['Left out', unreadable > 0 ? `${counted(unreadable, 'task')} that only a newer release can read` : ''],
  ];
  yield table(
    [],
    facts.filter(([, value]) => value),
  );
  if (group.steps.some(({ name }) => name !== null)) yield stepsTable(group);
  if (waits.length > 0) {
    yield table(
      ['WAITING', 'FIRST', 'REASON'],
      waits.map((wait) => [wait.tasks, wait.id, describeReason(wait.reason)]),
    );
  }
  const shown = failures.slice(0, FAILURES_SHOWN);
  if (shown.length > 0) yield shown.map(describeFailure).join('\n');
  const rest = failures.length + group.moreFailures - shown.length;
  if (rest > 0)
    yield `And ${counted(rest, 'more failure')}: see \`status\` with --json, or \`list\` with --state failed.`;
  if (group.reason) yield formatProblems([group.reason]);
}

export function describeGroup(group: GroupSummary): string {
  return `${printable(group.name)}: ${group.state}\n${[...sectionsOf(group)].join('\n\n')}`;
}
