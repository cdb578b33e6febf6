import { fileURLToPath } from 'node:url';
import { applyEdit } from '../../dist/plants/patch/edit.js';
import { readProduct } from '../../dist/plants/patch/product.js';

const PRELOAD = fileURLToPath(new URL('preload-plant.cjs', import.meta.url));

// Reading and tokenizing the product takes as long as a short run, so it is done only once.
let product;

/** The environment in which a child process loads the product with this edit. */
export function environmentWith(edit) {
  return {
    ...process.env,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(PRELOAD)}`,
    LEASEHOLD_PLANT: JSON.stringify(applyEdit(edit, (product ??= readProduct()))),
  };
}
