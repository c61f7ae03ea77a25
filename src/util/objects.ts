/** Returns the keys of `table` in insertion order. */
export const getKeys = <Key extends string>(table: Record<Key, unknown>): Key[] =>
  Object.keys(table).filter((key): key is Key => key in table);
