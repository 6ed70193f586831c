# Each queue misuses cancellable, schedule or breaker.
version: 1
defaults:
  cancellable: true
types:
  Run: {fields: {at: timestamp}}
messages:
  Tick: {key: [at], fields: {at: timestamp, day: {type: date, optional: true}, until: {type: timestamp, optional: true}}}
  Ping: {key: [$id], fields: {at: timestamp}}
  Pair: {key: [at, shop], fields: {at: timestamp, shop: string}}
  Report: {key: [at], fields: {at: timestamp, shop: string}}
  Nested: {key: [run.at], fields: {run: Run}}
  TickKey: {key: [id], fields: {id: int64}}
  CancelTick: {key: [id], fields: {id: int64}}
topics:
  ticks: {message: Tick, cancellable: true, schedule: {cron: '@daily', field: at}}
x-parts:
  - &reads {effect: transactional}
queues:
  by-id: {message: Ping, cancellable: true}
  in-order: {message: Tick, order_by: [at], cancellable: true}
  subscriber: {topic: ticks, cancellable: true}
  not-cancellable: {topic: ticks, order_by: [at], cancellable: false}
  collides: {discriminator: type, messages: {a: TickKey, b: CancelTick}, cancellable: true}
  would-collide: {discriminator: type, messages: {a: TickKey, b: CancelTick}}
  misplaced: {message: Tick, cancelable: true, cron: '@daily', breaker: true, consumer: {effect: external, cancellable: true, schedule: {}}}

  ordered-ticks: {message: Tick, order_by: [at], schedule: {cron: '@daily', field: at}, consumer: *reads}
  subscribed-ticks: {topic: ticks, schedule: {cron: '@daily', field: at}, consumer: *reads}
  tagged: {discriminator: type, messages: {a: Tick}, schedule: {cron: '@daily', field: at}, consumer: *reads}
  unread: {message: Tick, schedule: {cron: '@daily', field: at}}
  short: {message: Tick, schedule: '0 3 * * *', consumer: *reads}
  empty: {message: Tick, schedule: {}, consumer: *reads}
  never: {message: Tick, schedule: {cron: '0 3 30 2 *', field: at}, consumer: *reads}
  seconds: {message: Tick, schedule: {cron: '0 0 3 * * *', timezone: UTC, field: at}, consumer: *reads}
  both: {message: Tick, schedule: {cron: '0 24 * * *', time_zone: oslo, field: at}, consumer: *reads}
  typo: {message: Tick, schedule: {cron: '@daily', time_zone: Europe/Olso, field: at}, consumer: *reads}
  no-zone: {message: Tick, schedule: {cron: '@daily', time_zone: , field: at}, consumer: *reads}
  comma: {message: Tick, schedule: {cron: 0 3,15 * * *, field: at}, consumer: *reads}
  spaced: {message: Tick, schedule: {cron: '0 9 * * mon, fri', field: at}, consumer: *reads}
  pasted: {message: Tick, schedule: {cron: “0 3 * * *”, field: at}, consumer: *reads}
  dashed: {message: Tick, schedule: {cron: '0 9 * * mon–fri', field: at}, consumer: *reads}
  lists: {message: Tick, schedule: {cron: ['@daily', '@hourly'], field: [at]}, consumer: *reads}
  no-field: {message: Tick, schedule: {cron: '@daily', field: ta}, consumer: *reads}
  a-date: {message: Tick, schedule: {cron: '@daily', field: day}, consumer: *reads}
  optional: {message: Tick, schedule: {cron: '@daily', field: until}, consumer: *reads}
  nested: {message: Nested, schedule: {cron: '@daily', field: run.at}, consumer: *reads}
  id-key: {message: Ping, schedule: {cron: '@daily', field: at}, consumer: *reads}
  part-of-key: {message: Pair, schedule: {cron: '@daily', field: at}, consumer: *reads}
  more-fields: {message: Report, schedule: {cron: '@daily', field: at}, consumer: *reads}
  too-small: {message: Tick, max_message_size: 28, schedule: {cron: '@daily', field: at}, consumer: *reads}

  out-of-range: {message: Tick, consumer: {effect: external, breaker: {failures: 0, pause: 25h}}}
  foreign: {message: Tick, consumer: {effect: external, breaker: {threshold: 5, cooldown: 1m}}}
  a-number: {message: Tick, consumer: {effect: external, breaker: 20}}
  a-null: {message: Tick, consumer: {effect: external, breaker: null}}
