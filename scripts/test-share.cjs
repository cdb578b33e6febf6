// Required into mocha, this keeps one share of each file's tests. TEST_SHARE=1/3 is the second of
// three, which between them have every test once.
const [own, shares] = (process.env.TEST_SHARE ?? '0/1').split('/').map(Number);

exports.mochaHooks = {
  beforeAll() {
    const root = this.test.parent;
    // Files that run one suite on different topologies start at different shares.
    let dealt = root.suites[0]?.file.length ?? 0;
    const deal = (suite) => {
      suite.tests = suite.tests.filter(() => dealt++ % shares === own);
      suite.suites.forEach(deal);
    };
    deal(root);
  },
};
