// Kubernetes resource quantities, such as `20Gi` and `500m`.

const QUANTITY_PATTERN = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+$)?)([KMGTPE]i|[numkMGTPE])?$/;

export const isQuantity = (value = ''): boolean => QUANTITY_PATTERN.test(value);

/** In base units, such as bytes or cores. */
export function parseQuantity(text = ''): number | undefined {
  const [, amount, [prefix = ' ', binarySuffix] = ''] = QUANTITY_PATTERN.exec(text) ?? [];
  const exponent = 'num kMGTPE'.indexOf(prefix.replace('K', 'k')) - 3;
  return amount === undefined ? undefined : Number(amount) * (binarySuffix ? 1024 : 1000) ** exponent;
}

export function formatQuantity(amount: number): string {
  const unitIndex = [4, 3, 2].find((exponent) => amount > 0 && amount % 1024 ** exponent === 0);
  return unitIndex ? `${amount / 1024 ** unitIndex}${' KMGT'[unitIndex]}i` : String(Number(amount.toFixed(3)));
}
