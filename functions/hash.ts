import { hash } from 'node:crypto';

/** The first hexadecimal digits of the text's SHA-256. */
export function shortHash(text: string | Uint8Array, digits: number): string {
  return hash('sha256', text).slice(0, digits);
}
