// Parses tag values as the autoscaler does, and suggests a valid value for an invalid one.
import { isQuantity } from '../model/quantity.ts';
import type { Taint } from './resources.ts';

const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'];

export function suggestQuantity(value: string): string {
  if (isQuantity(value)) return value;
  const [, amount, unit = '', binarySuffix] = /^(\d+(?:\.\d+)?) ?(?:([kmgtpe])(i?)b?)?$/i.exec(value.trim()) ?? [];
  if (!amount) return 'QUANTITY';
  return amount + (binarySuffix ? `${unit.toUpperCase()}i` : unit.toUpperCase().replace('K', 'k'));
}

export function parseTaint(key: string, text: string): Taint | undefined {
  const [value, effect = '', extra] = text.split(':');
  return extra === undefined && TAINT_EFFECTS.includes(effect) ? { key, value, effect } : undefined;
}

/** Accepts both the Kubernetes spelling `NoSchedule` and the EKS spelling `NO_SCHEDULE`. */
const parseTaintEffect = (text = ''): string | undefined =>
  TAINT_EFFECTS.find((effect) => effect.toLowerCase() === text.replace(/[\s_]/g, '').toLowerCase());

export function suggestTaint(text: string): string {
  const parts = text.split(':');
  const effect = parseTaintEffect(parts.at(-1));
  return `${effect && parts.length === 1 ? '' : parts[0]}:${effect ?? 'NoSchedule'}`;
}
