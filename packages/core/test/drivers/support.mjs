import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { runtimeFor } from '../../dist/redis/drivers/select.js';
import { Timers } from '../../dist/util/timers.js';
import { waitsFor } from '../topology/support.mjs';

const ignore = () => undefined;

/** A user's client that has connected, and is closed after the test. */
export async function connected(fixture, library, options, address = fixture.deployment.address) {
  const users = library.open(address, options);
  fixture.defer(users.close);
  await users.connected();
  return users;
}

export function untilReady(driver) {
  return until(() => (driver.connect(), driver.state === 'ready'));
}

/** The driver for a user's client, with no transport above it. */
export async function driverOver(fixture, redis) {
  const { clock, random, openDriver } = runtimeFor(redis);
  const timers = new Timers(clock, random);
  const driver = openDriver({
    connectionName: 'test',
    responseTimeout: 10_000,
    timers,
    report: ignore,
  });
  fixture.defer(() => driver.close());
  await untilReady(driver);
  return driver;
}

/** Gives a link, and promises of its events. */
export function openLink(fixture, driver, options) {
  const listener = {};
  const heard = new Promise((resolve) => (listener.onMessage = (...told) => resolve(told)));
  const ready = new Promise((resolve) => (listener.onReady = resolve));
  const ended = new Promise((resolve) => (listener.onEnd = resolve));
  const link = driver.openLink({ node: '', db: 0, isPlain: false, ...options }, listener);
  fixture.defer(() => link.close());
  return { link, ready, heard, ended };
}

/** A hold keeps a second client out, and its release wakes it. */
export async function expectHandOver(fixture, options) {
  const hold = await fixture.client(options).getLock(fixture.name).lock(600_000);
  const rival = fixture.client(options);
  expect(await rival.getLock(fixture.name).tryLock()).to.equal(false);
  const { granted } = await waitsFor(fixture, rival);
  await hold.release();
  await granted;
}
