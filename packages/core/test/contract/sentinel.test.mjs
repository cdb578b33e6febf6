import { contractSuite } from './suite.mjs';

contractSuite('sentinel');
