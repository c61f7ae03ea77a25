// Seeded property tests for the functions that correct, escape and shorten text.
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseTaint, suggestQuantity, suggestTaint } from '../../../src/domain/audit/tag-values.ts';
import { extractErrorLines } from '../../../src/domain/autoscaler/pod-log.ts';
import { isQuantity } from '../../../src/domain/model/quantity.ts';
import { escapeControlCharacters, formatExcerpt } from '../../../src/util/text.ts';
import { arbitraryText, assertProperty, identifier } from '../../support/arbitraries.ts';

test('suggestQuantity corrects the unit of a quantity, and keeps a valid quantity', async () => {
  const units = fc.constantFrom(
    ['', ''],
    ['m', 'm'],
    ['Gi', 'Gi'],
    [' Gi', 'Gi'],
    ['GiB', 'Gi'],
    ['gi', 'Gi'],
    ['kib', 'Ki'],
    ['GB', 'G'],
    [' mb', 'M'],
    ['K', 'k'],
  );
  await assertProperty(fc.stringMatching(/^\d{1,4}(\.\d)?$/), units, (amount, [unit, expectedUnit]) => {
    expect(suggestQuantity(amount + unit)).toBe(amount + expectedUnit);
    expect(isQuantity(amount + unit)).toBe(unit === expectedUnit);
  });
});

test('suggestTaint corrects the effect and keeps the value, and always returns a valid taint', async () => {
  const effects = fc.constantFrom(
    [':NoExecute', 'NoExecute'],
    [':NO_EXECUTE', 'NoExecute'],
    [':prefer no schedule', 'PreferNoSchedule'],
    [':unknown', 'NoSchedule'],
  );
  await assertProperty(identifier, effects, arbitraryText, (value, [suffix, effect], text) => {
    expect(parseTaint('key', suggestTaint(value + suffix))).toEqual({ key: 'key', value, effect });
    expect(suggestTaint(text)).toMatch(/^[^:]*:(?:NoSchedule|PreferNoSchedule|NoExecute)$/);
  });
});

test('escapes control characters reversibly, and leaves none in an excerpt', async () => {
  await assertProperty(arbitraryText, fc.array(arbitraryText), (text, lines) => {
    expect(escapeControlCharacters(text)).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
    expect(JSON.parse(escapeControlCharacters(JSON.stringify(text)))).toBe(text);
    expect(formatExcerpt(text) + extractErrorLines(lines.join('\n'))).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  });
});

test('formatExcerpt collapses whitespace and truncates at the maximum length', async () => {
  // Lower-case words only: any other final word is dropped as a possibly truncated credential.
  await assertProperty(
    fc.array(fc.stringMatching(/^[a-z]{1,5}$/)),
    fc.integer({ min: 1, max: 60 }),
    (words, maxLength) => {
      const line = words.join(' ');
      expect(formatExcerpt(` ${words.join('\n\t ')}\n`, maxLength)).toBe(
        line.length > maxLength ? `${line.slice(0, maxLength)}...` : line,
      );
    },
  );
});

test('extractErrorLines returns the last three distinct error messages, without their klog headers', async () => {
  await assertProperty(fc.uniqueArray(identifier, { minLength: 1 }), (messages) => {
    const lines = messages.flatMap((message) => [
      `E0104 10:00:01.000000 1 main.go:1] ${message}`,
      `E0104 10:00:02.000000 1 main.go:1] ${message}`,
      'I0104 10:00:03.000000 1 main.go:2] Starting main loop',
    ]);
    expect(extractErrorLines(lines.join('\n'))).toBe(messages.slice(-3).join(' | '));
  });
});
