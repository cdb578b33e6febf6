import { applyEdit, type Edit } from './patch/edit.js';
import { loadInstead } from './patch/load.js';
import { readProduct } from './patch/product.js';

/** Makes this process load the product with a bug in it. Call it before the product is loaded. */
export function plant(name: string, edit: Edit): void {
  try {
    loadInstead(applyEdit(edit, readProduct()));
  } catch (cause) {
    throw new Error(`Cannot plant ${name}: ${(cause as Error).message}`, { cause });
  }
}
