/** What users can import. `folder` is its name both in `packages/` and in `dist/`. */
export const PUBLIC_ENTRIES = [
  { folder: 'core', report: 'leasehold' },
  { folder: 'opentelemetry', report: 'opentelemetry' },
];
