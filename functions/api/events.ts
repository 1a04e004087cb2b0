// The status events, for the doors. This file loads no more of the lifecycle, so a command starts quickly.
export {
  isTerminal,
  stateSchema,
  statusEventSchema,
  type FailedItem,
  type ItemResults,
  type StatusEvent,
  type TaskState,
} from '../lifecycle/events.ts';
