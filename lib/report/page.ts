// A self-contained report page. Whatever is put into `html` is text, unless it is already Markup.
import { createHash } from 'node:crypto';

export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | undefined | false | readonly Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (typeof content === 'object') return content.map(sourceOf).join('');
  if (content === undefined || content === false) return '';
  return String(content).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

export const html = (parts: TemplateStringsArray, ...contents: Content[]): Markup =>
  new Markup(parts.map((part, i) => part + sourceOf(contents[i])).join(''));

/** To a few significant digits. */
export const brief = (value: number, digits = 3): string =>
  Number.isFinite(value) ? String(Number(value.toPrecision(digits))) : '–';

export const section = (title: string, ...contents: Content[]): Markup =>
  html`<section>
    <h2>${title}</h2>
    ${contents}
  </section>`;

export const note = (text: Content): Markup => html`<p>${text}</p>`;

export const figure = (caption: Content, content: Content): Markup =>
  html`<figure>
    ${content}
    <figcaption>${caption}</figcaption>
  </figure>`;

/** Side by side, in equal columns. */
export const columns = (count: number, ...contents: Content[]): Markup =>
  html`<div class="columns" style="grid-template-columns: repeat(${count}, minmax(0, 1fr))">
    ${contents}
  </div>`;

/** Drawn with square pixels unless given its width over its height. */
export function picture(bytes: Uint8Array, description: string, aspect?: number, type = 'png'): Markup {
  const source = `data:image/${type};base64,${Buffer.from(bytes).toString('base64')}`;
  return html`<img alt="${description}" src="${source}" style="aspect-ratio: ${aspect ?? 'auto'}" />`;
}

export const facts = (rows: readonly (readonly [name: string, value: Content])[]): Markup =>
  html`<dl>
    ${rows.map(
      ([name, value]) =>
        html`<div>
          <dt>${name}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;

const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2530; background: #fff; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.6em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin-top: 2em; border-bottom: 1px solid #d8dde3; }
dl { display: flex; flex-wrap: wrap; gap: 0.8em 2.2em; }
dt, figcaption, p { color: #56616e; }
dt, figcaption { font-size: 0.85em; }
dd { margin: 0; font-size: 1.15em; }
figure { margin: 0; }
.columns { display: grid; gap: 0.9em; margin: 0.9em 0; align-items: start; }
img, svg { display: block; width: 100%; }
img { image-rendering: pixelated; }
svg text { font-size: 11px; fill: #56616e; }
`;

/** What comes before and after a page's contents. It may load nothing, and run only the script that is given. */
export function pageAround(title: string, { style = '', script = '' } = {}): [before: string, after: string] {
  const scripts = script && `; script-src 'sha256-${createHash('sha256').update(script).digest('base64')}'`;
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'${scripts}`;
  const head = html`<meta charset="utf-8" />
    <meta name="viewport" content="width=device-width" />
    <meta http-equiv="Content-Security-Policy" content="${policy}" />
    <title>${title}</title>`;
  return [
    `<!doctype html><html lang="en"><head>${head.source}<style>${STYLE}${style}</style></head><body><h1>${sourceOf(title)}</h1>`,
    `${script && `<script>${script}</script>`}</body></html>`,
  ];
}

export const page = (title: string, ...contents: Content[]): Uint8Array =>
  Buffer.from(pageAround(title).join(sourceOf(contents)));
