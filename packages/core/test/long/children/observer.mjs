// Prints the note of a name's holder, once that is on record.
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { untilOnRecord } from '../support.mjs';

const { address, name } = JSON.parse(process.argv[2]);
const { note } = await untilOnRecord(createClient({ redis: connectTo(address) }), name);
process.stdout.write(note, () => process.exit());
