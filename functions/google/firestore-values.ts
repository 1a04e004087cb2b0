/** Between the store's values and those of Firestore's API. */
import type { v1 } from '@google-cloud/firestore';
import type { Fields } from '../ports.ts';

export type FirestoreClient = InstanceType<typeof v1.FirestoreClient>;
export type ApiDocument = NonNullable<Parameters<FirestoreClient['createDocument']>[0]['document']>;
type ApiFields = NonNullable<ApiDocument['fields']>;
export type ApiValue = ApiFields[string];
type ApiTime = NonNullable<ApiDocument['updateTime']>;

export function encodeValue(value: unknown): ApiValue {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { booleanValue: value };
  if (typeof value === 'number') {
    return Number.isSafeInteger(value) ? { integerValue: value } : { doubleValue: value };
  }
  if (value === null) return { nullValue: 'NULL_VALUE' };
  if (value instanceof Uint8Array) return { bytesValue: value };
  if (value instanceof Date) return { timestampValue: timeOf(value.toISOString()) };
  if (Array.isArray(value)) return { arrayValue: { values: Array.from(value, encodeValue) } };
  const prototype: unknown = typeof value === 'object' ? Object.getPrototypeOf(value) : undefined;
  if (typeof value !== 'object' || (prototype !== Object.prototype && prototype !== null)) {
    throw new Error(`Firestore cannot store ${Object.prototype.toString.call(value)}.`);
  }
  return { mapValue: { fields: encodeFields(value) } };
}

export function encodeFields(fields: object): ApiFields {
  const encoded: ApiFields = {};
  for (const [name, value] of Object.entries(fields)) {
    // The client's encoder would drop `__proto__` before Firestore could refuse it.
    if (/^__.*__$/s.test(name)) throw new Error(`Firestore reserves the field name ${name}.`);
    encoded[name] = encodeValue(value);
  }
  return encoded;
}

/** An admin may type a reference or a place into the console: these come as text and as a map. */
function decodeValue(value: ApiValue): unknown {
  if (value.mapValue) return decodeFields(value.mapValue.fields);
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(decodeValue);
  if (value.timestampValue) return new Date(revisionOf(value.timestampValue));
  if (value.geoPointValue) return { ...value.geoPointValue };
  if (value.integerValue !== undefined && value.integerValue !== null) return Number(value.integerValue);
  return (
    value.stringValue ??
    value.booleanValue ??
    value.doubleValue ??
    value.bytesValue ??
    value.referenceValue ??
    null
  );
}

export function decodeFields(fields: ApiDocument['fields']): Fields {
  return Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [name, decodeValue(value)]));
}

/** RFC 3339 with nine decimals, which sorts in time order. */
export function revisionOf(time: ApiTime | null | undefined): string {
  if (!time) throw new Error('Firestore answered without a time.');
  const second = new Date(Number(time.seconds) * 1000).toISOString().slice(0, 19);
  return `${second}.${String(time.nanos ?? 0).padStart(9, '0')}Z`;
}

export function timeOf(revision: string): ApiTime {
  const [, second, fraction] = /^(.{19})\.(\d{1,9})Z$/.exec(revision) ?? [];
  if (!second || !fraction) throw new Error(`${revision} is not a time that Firestore can hold.`);
  return { seconds: Date.parse(`${second}Z`) / 1000, nanos: Number(fraction.padEnd(9, '0')) };
}
