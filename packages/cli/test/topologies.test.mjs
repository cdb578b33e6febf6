import { expect } from 'chai';
import { expectFailure, jsonOf, urlOf, useCli } from './support/cli.mjs';

for (const topology of ['cluster', 'sentinel']) {
  describe(`leasehold on ${topology}`, () => {
    const fixture = useCli(topology);
    const flags = () => {
      const { name, sentinels } = fixture.deployment.address;
      if (topology === 'cluster') return [];
      return ['--sentinel', name, '--redis', sentinels.map((each) => urlOf(each)).join(',')];
    };
    const json = async (...args) => jsonOf(await fixture.cli(...flags(), '--json', ...args));

    it('finds no fault, warns about failover, and leaves nothing', async () => {
      const [{ findings }] = await json('doctor');
      expect(findings.find(({ check }) => check === 'inspection').status).to.equal('ok');
      const replicas = findings.filter(({ check }) => check === 'replicas');
      expect(replicas).to.have.length(topology === 'cluster' ? 3 : 1);
      for (const { message } of replicas)
        expect(message).to.match(topology === 'cluster' ? /None/ : /^1 connected/);
      const keys = await fixture.onPrimaries((redis) => redis.keys('*leasehold*'));
      expect(keys.flat()).to.deep.equal([]);
    });

    it('runs, lists and unlocks', async () => {
      const { name } = fixture;
      const command = ['--lease', '3000', '--', 'sh', '-c', 'echo ready; exec sleep 60'];
      const running = fixture.start([...flags(), 'run', name, ...command]);
      const others = [...'abcdef'].map((letter) => name + letter);
      const client = fixture.client();
      for (const other of others) await client.getLock(other).lock();
      await running.untilPrinted('ready');

      const listed = await json('list', `${name}*`);
      expect(listed.map((lock) => lock.name)).to.have.members([name, ...others]);
      expect((await json('unlock', name, '--force'))[0].unlocked).to.equal(true);
      expect((await running.ended).code).to.equal(76);
    });

    it('limits commands with --permits', async () => {
      const limited = [...flags(), '--permits', '1'];
      const { child, ended } = await fixture.startScript('echo ready; read line', ...limited);
      expectFailure(await fixture.cli('run', fixture.name, ...limited, '--', 'echo'), 75, /busy/);
      child.stdin.end('\n');
      expect(await ended).to.include({ code: 0, stderr: '' });
    });

    if (topology !== 'sentinel') return;
    it('says so when it is pointed at a sentinel, a wrong name or a replica', async () => {
      expectFailure(await fixture.cli('list'), 64, /--sentinel NAME/);
      expectFailure(await fixture.cli('list', '--sentinel', 'other'), 69, /other \(sentinels/);
      const { url } = await fixture.deployment.replicaOf();
      const { code, stdout } = await fixture.cli('doctor', '--redis', url);
      expect(code).to.equal(1);
      expect(stdout).to.match(/^fail +replicas +This server is a replica/m);
    });
  });
}
