import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';

const service = new URL('service.mjs', import.meta.url);
const LEASE = 1_500;
const PATIENCE = 50_000;

/** The processes of one service during a deploy, and the turns that they have reported. */
export class Fleet {
  turns = [];
  #running = new Map();
  #servers;
  #input;

  constructor(servers, input) {
    const addresses = servers.map(({ deployment }) => deployment.address);
    this.#servers = servers;
    this.#input = { addresses, lease: LEASE, ...input };
  }

  /** The most that was inside at once: holders, or for a semaphore, permits. */
  get mostInside() {
    return Math.max(...this.turns.map(({ inside }) => inside));
  }

  async lostUpdates() {
    const counter = await this.#servers[0].redis.get(`${this.#input.name}counter`);
    return this.turns.length - Number(counter);
  }

  /** Resolves once the new process has had a turn. */
  async start(step) {
    const child = this.#servers[0].fork(service, { ...this.#input, step });
    this.#running.set(step, child);
    child.on('message', (turn) => this.turns.push(turn));
    await this.until(() => this.turns.some((turn) => turn.step === step));
  }

  async stop(step) {
    const child = this.#running.get(step);
    this.#running.delete(step);
    child.send('stop');
    const [[exitCode]] = await Promise.all([once(child, 'exit'), once(child, 'disconnect')]);
    expect(exitCode, `the exit code of the ${step} process`).to.equal(0);
  }

  /** Resolves once the two running steps have each taken over from the other twice more. */
  async untilTakingTurns() {
    const from = this.turns.length;
    const isChange = ({ step }, index) => index > from && step !== this.turns[index - 1].step;
    await this.until(() => this.turns.filter(isChange).length >= 4);
  }

  /** Has each running step do work that outlasts its lease, while the other competes. */
  async outlastLeases() {
    const from = this.turns.length;
    for (const child of this.#running.values()) child.send('long');
    const longTurns = () => this.turns.slice(from).filter(({ isLong }) => isLong);
    await this.until(() => longTurns().length === this.#running.size);
  }

  /** Goes from the old code to the new, by way of the bridge. */
  async deploy() {
    await this.start('old');
    for (const [leaving, coming] of [
      ['old', 'bridge'],
      ['bridge', 'new'],
    ]) {
      await this.start(coming);
      await this.untilTakingTurns();
      await this.outlastLeases();
      await this.stop(leaving);
    }
    await this.stop('new');
  }

  /** Goes straight from the old code to the new, and stops once `isHarmed` says so. */
  async deployWithoutBridge(isHarmed) {
    await Promise.all([this.start('old'), this.start('new')]);
    await this.until(isHarmed);
    await Promise.all([this.stop('old'), this.stop('new')]);
  }

  until(condition) {
    return until(() => {
      for (const [step, { exitCode }] of this.#running)
        expect(exitCode, `the exit code of the ${step} process`).to.equal(null);
      return condition();
    }, PATIENCE);
  }
}
