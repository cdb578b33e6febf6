export type { SubscriberConnection, TimerSource } from './link.js';
export { Subscriber, type ChannelListener, type SubscriberOptions } from './subscriber.js';
