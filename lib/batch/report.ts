// A batch as one page, written a row at a time.
import { FIT_HEADINGS, fitFacts } from '../images/models/report.js';
import { facts, html, note, picture, type Markup } from '../report/page.js';
import { tablePage } from '../report/table.js';
import type { JobResult } from './batch.js';
import type { Store } from './store.js';

/** Failures, then the worst fits, then jobs that were not reached. */
const urgencyOf = (result: JobResult): number =>
  'momentError' in result ? result.momentError : result.status === 'failed' ? 1e9 : -1;

async function rowOf(result: JobResult, store: Store, columns: number): Promise<Markup> {
  const name = html`<th scope="row">${result.name}</th>`;
  if (!('model' in result)) {
    const text =
      result.status === 'failed' ? `Failed: ${result.error}` : 'Not reached. Run the same command again.';
    return html`<tr data-place="${result.status === 'failed' ? -1 : 1}">
      ${name}
      <td colspan="${columns - 1}" class="${result.status}">${text}</td>
    </tr>`;
  }
  const { preview } = (await store.recordOf(result.name)) ?? {};
  const pictures = (['sketch', 'samples'] as const).map(
    (kind) =>
      html`<td class="${kind}">
        ${preview && picture(Buffer.from(preview[kind], 'base64'), kind, undefined, 'jpeg')}
      </td>`,
  );
  const cells = fitFacts(result).map(({ text, value }) => html`<td data-value="${value}">${text}</td>`);
  return html`<tr data-place="0">
    ${name}${cells}${pictures}
  </tr>`;
}

export function batchReport(
  source: string,
  results: readonly JobResult[],
  store: Store,
): AsyncIterable<string> {
  const statuses = ['done', 'skipped', 'failed', 'waiting'].map(
    (status) => [status, results.filter((result) => result.status === status).length] as const,
  );
  const sortable = ['Job', ...FIT_HEADINGS];
  const fixed = ['Sketch', 'Samples'];
  const intro = [
    facts(statuses),
    note('Failures come first, then the worst fits. A heading sorts by its column.'),
  ];
  async function* rows(): AsyncIterable<Markup> {
    for (const result of results.toSorted((a, b) => urgencyOf(b) - urgencyOf(a)))
      yield await rowOf(result, store, sortable.length + fixed.length);
  }
  return tablePage(`Templates from ${source}`, intro, { sortable, fixed }, rows());
}
