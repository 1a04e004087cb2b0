import type { Item, TaskRequest, Variables } from '../request/types.ts';
import { ITEM_VARIABLE, piecesOf, type ItemDescription } from './description.ts';
import { filesOf, mountedPath, type Direction } from './files.ts';
import { CHECKPOINTS, DISKS, WORK } from './places.ts';
import type { JobOptions } from './vm.ts';

type Pair = [name: string, value: string];

/** An item that the job runs, with its place in the request's array. */
export interface JobItem {
  index: number;
  item: Item;
  description: ItemDescription;
}

function pairsOf(item: Item): Pair[] {
  const paths = (direction: Direction): Pair[] =>
    filesOf(direction, item[direction]).map(({ name, path }) => [name, path]);
  return [...Object.entries(item.env), ...paths('inputs'), ...paths('outputs')];
}

/** With several nodes, the supervisor adds the rank and the main node, which only the VM knows. */
function nodeVariables({ nodes }: TaskRequest): Variables {
  const alone = { BATCHWRIGHT_NODE_RANK: '0', BATCHWRIGHT_MAIN_NODE: 'localhost' };
  return nodes ? { BATCHWRIGHT_NODES: String(nodes), ...(nodes === 1 && alone) } : {};
}

export interface JobVariables {
  shared: Variables;
  byItem: Variables[];
  /** The most pieces that an item's description has. */
  itemPieces: number;
}

export function variablesOf(
  request: TaskRequest,
  items: JobItem[],
  options: JobOptions,
  claim: { cpuMilli: number; memoryMib: number },
): JobVariables {
  const own = items.map(({ index, item, description }) => ({
    index,
    pairs: [...pairsOf(item), ...Object.entries(options.itemHandovers?.[index]?.paths ?? {})],
    pieces: piecesOf(description),
  }));
  // Batch does not say whether a task's variables beat the group's, so no name is given in both.
  const varying = new Set(own.flatMap(({ pairs }) => pairs.map(([name]) => name)));
  const common: Pair[] = [
    ['TMPDIR', `${WORK}/tmp`],
    ...pairsOf(request),
    ...Object.entries(options.handover?.paths ?? {}),
  ];
  const inherited = common.filter(([name]) => varying.has(name));
  const mounts = Object.entries(request.mounts).map(([name, mount]): Pair => [
    name,
    mountedPath(name, mount),
  ]);
  return {
    shared: {
      ...Object.fromEntries([...common.filter(([name]) => !varying.has(name)), ...mounts]),
      ...nodeVariables(request),
      ...(request.checkpoints && { BATCHWRIGHT_CHECKPOINTS: CHECKPOINTS }),
      BATCHWRIGHT_TASK_ID: options.taskId,
      BATCHWRIGHT_RUN: String(options.run),
      BATCHWRIGHT_ATTEMPT: String(options.attempt),
      BATCHWRIGHT_CPUS: String(Math.ceil(claim.cpuMilli / 1000)),
      BATCHWRIGHT_MEMORY_MIB: String(claim.memoryMib),
      BATCHWRIGHT_DISKS: DISKS,
    },
    byItem: own.map(({ index, pairs, pieces }) =>
      Object.fromEntries([
        ...inherited,
        ...pairs,
        ...pieces.map((piece, n): Pair => [ITEM_VARIABLE + n, piece]),
        ['BATCHWRIGHT_ITEM', String(index)],
      ] satisfies Pair[]),
    ),
    itemPieces: Math.max(0, ...own.map(({ pieces }) => pieces.length)),
  };
}
