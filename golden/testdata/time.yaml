# Each key for time and back-pressure, with values that an export or an import could get wrong.
version: 1
package: cron
defaults:
  breaker: {pause: 1.5s}
messages:
  Tick:
    key: ['true']
    fields:
      note: {type: string, optional: true}
      'true': timestamp
  Closed: {key: [id], fields: {type: string, id: int64}}
  Opened: {key: [id, type], fields: {type: string, id: int64}}
queues:
  often:
    message: Tick
    cancellable: true
    schedule: {cron: "*/15  9-17 * * mon-fri", time_zone: America/Port_of_Spain, field: 'true'}
    consumer: {effect: external, in_doubt: hold, breaker: {failures: 1}}
  daily:
    message: Tick
    schedule: {cron: '@daily', field: 'true'}
    consumer: {effect: transactional, breaker: false}
  later:
    discriminator: type
    messages: {paid: Closed, cancelled: Closed, opened: Opened, reopened: Opened}
    cancellable: true
    consumer: {effect: external}
