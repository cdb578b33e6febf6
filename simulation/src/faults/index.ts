import type { Fault } from './fault.js';
import { networkFaults } from './network.js';
import { processFaults } from './processes.js';
import { serverFaults } from './servers.js';
import { handOverStall } from './steps.js';

const ALL = {
  ...networkFaults,
  ...processFaults,
  ...serverFaults,
  'hand-over-stall': handOverStall,
};

export type FaultName = keyof typeof ALL;

export const FAULTS: Readonly<Record<FaultName, Fault>> = ALL;
