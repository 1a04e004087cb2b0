import { Command, CommanderError } from 'commander';
import { RequestError } from '../../functions/api/errors.ts';
import { UserError } from '../../functions/problem.ts';
import { checkRepeatedFlags } from '../terminal/flags.ts';
import { outliveReaders, printError } from '../terminal/output.ts';
import * as catalog from './commands/catalog.ts';
import * as deploy from './commands/deploy.ts';
import * as dev from './commands/dev.ts';
import * as doctor from './commands/doctor.ts';
import * as dsub from './commands/dsub.ts';
import * as init from './commands/init.ts';
import * as plan from './commands/plan.ts';
import * as rules from './commands/rules.ts';
import * as run from './commands/run.ts';
import * as schema from './commands/schema.ts';
import * as serve from './commands/serve.ts';
import * as submit from './commands/submit.ts';
import * as tasks from './commands/tasks.ts';
import manifest from '../../package.json' with { type: 'json' };

// The commands, in the order of the help.
const COMMANDS: { register(program: Command): void }[] = [
  init,
  plan,
  run,
  dev,
  submit,
  tasks,
  dsub,
  serve,
  deploy,
  doctor,
  schema,
  catalog,
  rules,
];

/** The API names its fields, and here the person typed flags. */
function withFlagNames({ errors }: RequestError, command: Command): RequestError {
  const typed = command.options.filter((option) => option.attributeName() in command.opts());
  const flagOf = (field: string) => typed.find((option) => option.attributeName() === field)?.long;
  return new RequestError(errors.map((each) => ({ ...each, field: flagOf(each.field) ?? each.field })));
}

function exitStatus(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof UserError) {
    printError(error.message);
    return 2;
  }
  printError(error instanceof Error ? (error.stack ?? error.message) : String(error));
  return 1;
}

outliveReaders();

const program = new Command('batchwright')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();
for (const command of COMMANDS) {
  command.register(program);
  // A command needs none of those after it, and their many flags would slow its start.
  if (program.commands.some((each) => each.name() === process.argv[2])) break;
}
checkRepeatedFlags(program);

let chosen = program;
program.hook('preAction', async (_, command) => {
  chosen = command;
  // These hold much in memory, and V8 would let its heap grow to four times that.
  if (['run', 'report'].includes(command.name()))
    (await import('node:v8')).setFlagsFromString('--heap-growing-percent=60');
});

program.parseAsync().catch((error: unknown) => {
  process.exitCode = exitStatus(error instanceof RequestError ? withFlagNames(error, chosen) : error);
});
