import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../environment.js';
import type { ScenarioResult } from '../results.js';
import { drawChart } from './chart.js';
import { asMarkdown } from './layout.js';
import { environmentSection, scenarioSection, summarySection } from './sections.js';

/** Writes the results as JSON, as a chart and as Markdown. */
export function writeResults(
  directory: string,
  environment: Environment,
  scenarios: readonly ScenarioResult[],
): void {
  const sections = [
    environmentSection(environment),
    summarySection(scenarios),
    ...scenarios.map(scenarioSection),
  ];
  const files = {
    'results.json': `${JSON.stringify({ environment, scenarios }, undefined, 2)}\n`,
    'results.svg': drawChart(scenarios, environment),
    'results.md': sections.map(asMarkdown).join('\n'),
  };
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(directory, name), content);
}
