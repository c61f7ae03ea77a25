/** Starts each marker that stands for a part of a source that cannot be evaluated. */
export const MARKER_PREFIX = '⟨';
