export type { SubscriberConnection } from './link.js';
export { SilenceWatch, type TimerSource, type WatchedConnection } from './silence-watch.js';
export { Subscriber, type ChannelListener, type SubscriberOptions } from './subscriber.js';
