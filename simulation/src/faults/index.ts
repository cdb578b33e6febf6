import { networkFaults } from './network.js';
import { processFaults } from './processes.js';
import { serverFaults } from './servers.js';

export const FAULTS = { ...networkFaults, ...processFaults, ...serverFaults };

export type FaultName = keyof typeof FAULTS;
