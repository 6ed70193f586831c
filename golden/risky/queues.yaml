# Valid, with a warning for each setting that can lose or double an effect.
version: 1
messages:
  Ping: {key: [$id], fields: {}}
  Order: {key: [id], key_format: 'order-{id}', fields: {id: int64}}
  Event: {key: [id], key_format: 'event-{id}', fields: {id: int64, type: string}}
queues:
  events:
    discriminator: type
    messages: {created: Event, cancelled: Event}
    consumer: {effect: transactional}
  pings:
    message: Ping
    consumer: {effect: external, max_retries: 30}
  orders:
    message: Order
    retention: 10m
    consumer: {effect: transactional, on_permanent: drop}
  audit:
    message: Order
    consumer: {effect: transactional}
