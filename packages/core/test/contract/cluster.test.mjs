import { contractSuite } from './suite.mjs';

contractSuite('cluster');
