import { type Deployment, startDeployment, SteppedClock } from '@leasehold/testkit';
import { primitivesOf, type Settings, VOTES } from './settings.js';

/** The servers of a run. */
export interface Stage {
  readonly deployment: Deployment;
  /** RedLock's independent servers, if it is run. */
  readonly voters: readonly Deployment[];
  /** The clock of the deployment's servers, if the run steps it. */
  readonly clock: SteppedClock | undefined;
  stop(): Promise<void>;
}

export async function setStage(settings: Settings): Promise<Stage> {
  const started: Deployment[] = [];
  let clock: SteppedClock | undefined;
  const stop = async (): Promise<void> => {
    await Promise.all(started.map((each) => each.stop()));
    clock?.discard();
  };
  try {
    clock = settings.clockSteps ? new SteppedClock() : undefined;
    const options = { replicas: true, environment: clock?.environment };
    const deployment = await startDeployment(settings.topology, options);
    started.push(deployment);
    await clock?.verify(await deployment.primaryOf());
    while (primitivesOf(settings).includes('red') && started.length <= VOTES.length) {
      started.push(await startDeployment('single'));
    }
    return { deployment, voters: started.slice(1), clock, stop };
  } catch (error) {
    await stop();
    const { message } = error as Error;
    if (!message.startsWith('Stepping')) throw error;
    throw new Error(`${message} Add --no-clock-steps to run without.`, { cause: error });
  }
}
