// File names that are not UTF-8, as old archives and Windows shares leave them. Node cannot open those by a string.
import { isUtf8 } from 'node:buffer';
import { existsSync, readdirSync } from 'node:fs';

export const nameAsText = (name: Buffer): string => name.toString(isUtf8(name) ? 'utf8' : 'latin1');

/** The entries of a folder that a name may stand for. On the command line, Node has replaced its odd bytes. */
function spellingsOf(name: string, folder: Buffer): Buffer[] {
  if (!name.includes('\uFFFD'))
    return [Buffer.from(name, 'latin1')].filter((bytes) => nameAsText(bytes) === name);
  const listed = Buffer.concat([folder, Buffer.from('.')]);
  return existsSync(listed) ? readdirSync(listed, 'buffer').filter((entry) => entry.toString() === name) : [];
}

/** The path as the file system has it: itself, or bytes if it exists only with some names in another encoding. */
export function onDisk(path: string): string | Buffer {
  if (!/[\x80-\xff\uFFFD]/.test(path) || existsSync(path)) return path;
  let found = Buffer.alloc(0);
  for (const part of path.split(/(\/)/)) {
    const usual = Buffer.concat([found, Buffer.from(part)]);
    const others = existsSync(usual) ? [] : spellingsOf(part, found);
    found = others.length === 1 ? Buffer.concat([found, others[0]]) : usual;
  }
  return existsSync(found) ? found : path;
}
