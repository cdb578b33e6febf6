import { contractSuite } from './suite.mjs';

contractSuite('single');
