// What status events say of a record.
import type { Deployment } from '../deployment.ts';
import { present } from '../request/scalars.ts';
import type { JobFields, StatusEvent } from './events.ts';
import type { Attempt, History, StoredEvent } from './record.ts';

export function wholeEvent(record: History, event: StoredEvent): StatusEvent {
  const { labels, group } = record.terms;
  const shared = event.labels ? { labels: event.labels } : { labels, ...(group && { group: group.name }) };
  const { taskId, team, submittedBy, cancelling } = record;
  const people = present({
    team,
    submittedBy,
    ...(event.state === 'cancelled' && { cancelledBy: cancelling?.by }),
  });
  return { version: 1, taskId, ...people, ...event, ...shared };
}

function logsUrl(project: string, uid: string, since: number): string {
  const query = encodeURIComponent(`labels.job_uid=${JSON.stringify(uid)}`);
  const start = new Date(since).toISOString();
  return `https://console.cloud.google.com/logs/query;query=${query};startTime=${start}?project=${project}`;
}

export function describeJob(attempt: Attempt, { project }: Deployment): JobFields {
  const { region, machineType, accelerator, provisioning, hourlyUsd, rulebook, uid } = attempt;
  return {
    attempt: attempt.number,
    jobName: `projects/${project}/locations/${region}/jobs/${attempt.jobId}`,
    region,
    machineType,
    accelerator,
    provisioning,
    hourlyUsd,
    ...(attempt.nodes && { nodes: attempt.nodes }),
    rulebook,
    logsUrl: uid === undefined ? undefined : logsUrl(project, uid, attempt.plannedAt),
  };
}
