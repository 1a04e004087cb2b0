// The states of a task. Every command's flags name them, so they load no schema.

export const LIVE_STATES = ['blocked', 'submitted', 'waiting', 'running', 'retrying'] as const;
export const TERMINAL_STATES = ['succeeded', 'failed', 'cancelled', 'rejected'] as const;
