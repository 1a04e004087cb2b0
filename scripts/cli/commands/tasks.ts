// The commands on a deployment's tasks. Each loads its work only when it is called, so that `plan` starts quickly.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { LIVE_STATES, TERMINAL_STATES } from '../../../functions/states.ts';
import type { Session } from '../../../functions/api/session.ts';
import { repeatable, wholeNumberFrom, withDeploymentFlags } from '../../terminal/flags.ts';
import type { TaskFlags } from '../tasks/connection.ts';

const STATES: string[] = [...LIVE_STATES, ...TERMINAL_STATES];

function withStates(text: string, earlier: string[] = []): string[] {
  const states = text
    .toLowerCase()
    .split(',')
    .map((state) => state.trim());
  if (states.every((state) => STATES.includes(state))) return [...new Set([...earlier, ...states])];
  throw new InvalidArgumentError(`Allowed choices are ${STATES.join(', ')}.`);
}

/** The flags that choose among all tasks. */
function withFilter(command: Command, timed = 'those recorded'): Command {
  return command
    .option('--group <name>', "only this group's tasks")
    .option(
      '--state <state>',
      `only those in this state, or in any of several: ${STATES.join(', ')}`,
      withStates,
    )
    .option('--label <key=value>', 'only those with this label; may be repeated', repeatable)
    .option('--since <time>', `only ${timed} since an age such as 2h, or a date or time in UTC`)
    .option('--until <time>', `only ${timed} until then`);
}

/** Lets `--group` stand in place of the command's ids. */
function orGroup(command: Command, description: string, isOptional = (_flags: object) => false): Command {
  return command.option('--group <name>', description).hook('preAction', () => {
    const [hasIds, hasGroup] = [command.args.length > 0, 'group' in command.opts()];
    if (hasIds && hasGroup) command.error("error: give a task's id or --group, and not both");
    if (!hasIds && !hasGroup && !isOptional(command.opts()))
      command.error("error: missing required argument 'id', or --group");
  });
}

/** `load` gives the command's work, which gets a session, the arguments as a list, and the flags. */
function onDeployment<Flags extends TaskFlags>(
  command: Command,
  load: () => Promise<(session: Session, args: string[], flags: Flags) => Promise<void>>,
): void {
  withDeploymentFlags(command).action(async () => {
    const [{ withSession }, work] = await Promise.all([import('../tasks/connection.ts'), load()]);
    const flags = command.opts<Flags>();
    const { group } = flags;
    const takesIds = command.registeredArguments.some((argument) => argument.name() === 'id');
    const names = group !== undefined ? [{ group }] : takesIds ? command.args.map((id) => ({ id })) : [];
    await withSession(flags, (session) => work(session, command.args, flags), names);
  });
}

export function register(program: Command): void {
  onDeployment(
    orGroup(program.command('status'), 'sum up this group by step and state, with its cost and failures')
      .description("show a task's state and each attempt with its reason and cost, or a sheet's rows")
      .argument('[id]', "the task's id")
      .option('--files', 'show each object that the task read and wrote')
      .option('--item <index>', 'with --files, only this item of an array', wholeNumberFrom(0))
      .option('--json', 'print the task as one line of JSON'),
    async () => (await import('../tasks/status.ts')).showStatus,
  );
  onDeployment(
    withFilter(program.command('list'))
      .description('list tasks, newest first')
      .option('--limit <count>', 'how many a page has', wholeNumberFrom(1), 50)
      .option('--page <token>', 'go on where an earlier page ended')
      .option('--json', 'print one line of JSON for each task'),
    async () => (await import('../tasks/list.ts')).showList,
  );
  onDeployment(
    orGroup(program.command('watch'), "watch this group's tasks until all have ended", () => true)
      .description("print tasks' events until they have ended; with no id, every task's until Ctrl-C")
      .argument('[id...]', "the tasks' ids")
      .option('--json', 'print one status event a line'),
    async () => (await import('../tasks/watch.ts')).watch,
  );
  onDeployment(
    orGroup(program.command('logs'), "print the logs of this group's tasks, one after another")
      .description("print what a task's script printed")
      .argument('[id]', "the task's id")
      .option(
        '--run <number>',
        'this run of a task that was restarted (default: the current one)',
        wholeNumberFrom(1),
      )
      .option(
        '--attempt <number>',
        'this attempt, from 1 (default: the latest that started)',
        wholeNumberFrom(1),
      )
      .option('--item <index>', 'only this item of an array, from 0', wholeNumberFrom(0))
      .option('--node <rank>', 'only this node of a task that has several, from 0', wholeNumberFrom(0))
      .option(
        '--tail <lines>',
        'only the last lines (default: all, or 1000 with --follow)',
        wholeNumberFrom(1),
      )
      .option('-f, --follow', 'go on printing new lines, through retries, until the task has ended')
      .option('--state <state>', 'with --group: only the tasks in this state; may be repeated', withStates)
      .option(
        '--label <key=value>',
        'with --group: only the tasks with this label; may be repeated',
        repeatable,
      )
      .option('--json', 'print each line as JSON, with its run, attempt, item and node'),
    async () => (await import('../tasks/logs.ts')).showLogs,
  );
  onDeployment(
    orGroup(program.command('cancel'), 'cancel every task of this group', (flags) => 'label' in flags)
      .description("cancel tasks; a sheet's id cancels its parts too")
      .argument('[id...]', "the tasks' ids")
      .option('--label <key=value>', 'cancel every task with this label; may be repeated', repeatable)
      .option('--dry-run', 'with --label, only list those tasks')
      .option('--json', 'print one line of JSON for each id'),
    async () => (await import('../tasks/cancel.ts')).cancelTasks,
  );
  onDeployment(
    program
      .command('pools')
      .description("show each pool's use, limits and queue")
      .option('--json', 'print one line of JSON for each pool'),
    async () => (await import('../tasks/pools.ts')).showPools,
  );
  onDeployment(
    withFilter(program.command('report'), 'what was spent')
      .description('show what tasks cost and where the waste is, estimated from list prices')
      .option('--by <split>', 'group, team, submitter, machine, day, month or label:KEY', 'group')
      .option('--month <month>', 'only what was spent in this month, such as 2026-12')
      .option('--json', 'print the whole report as one line of JSON')
      .addOption(new Option('--csv', 'print the spend as CSV').conflicts('json')),
    async () => (await import('../tasks/report.ts')).showReport,
  );

  const letters = program
    .command('dead-letters')
    .description('list and replay the messages that a function kept failing on');
  const json = ['--json', 'print one line of JSON for each letter'] as const;
  onDeployment(
    letters
      .command('list', { isDefault: true })
      .description('show the dead letters, and leave them there')
      .option(...json),
    async () => (await import('../tasks/dead-letters.ts')).listLetters,
  );
  onDeployment(
    letters
      .command('replay')
      .description('publish dead letters again, each on the topic it came from')
      .argument('[letter...]', "the letters' ids (default: all)")
      .option('--force', 'replay also those that may run a task twice, or cancel a later run')
      .option(...json),
    async () => (await import('../tasks/dead-letters.ts')).replayLetters,
  );
  onDeployment(
    letters
      .command('drop')
      .description('remove dead letters for good')
      .argument('<letter...>', "the letters' ids")
      .option(...json),
    async () => (await import('../tasks/dead-letters.ts')).dropLetters,
  );
}
