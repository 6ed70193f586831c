version: 1
x-id: &id {key: id, fields: {id: int64}}
messages:
  A: *id
  B: *id
  Shared: {<<: *id, key_format: 'order-{id}'}
  ByID: {key: $id, key_format: 'id-{$id}', fields: {}}
  Glued: {key: s, key_format: '{$queue}-{s}', fields: {s: string}}
  Twice: {<<: *id, key_format: '{$queue}:{id}:{$queue}'}
  NoDollar: {<<: *id, key_format: '{queue}:{id}'}
  Numbered: {key: id, fields: {id: int64, type: int64}}
topics:
  orders: {discriminator: type, messages: {a: A, b: B, shared: Shared, by-id: ByID}}
  single: {message: A}
  Capital: {message: A}
  empty: {}
  untagged: {messages: {a: A}}
  unknown: {message: Nothing}
  numbered: {discriminator: type, messages: {n: Numbered}}
  misplaced: {message: A, subscribers: [first], order_by: [id], retention: 1d}
queues:
  first: {topic: orders}
  second: {topic: orders}
  single: {topic: single}
  typo: {topic: order}
  undeclared: {topic: payments}
  own-message: {topic: orders, message: A}
  own-tags: {topic: orders, discriminator: kind, messages: {a: A}}
  own-size: {topic: orders, max_message_size: 100}
  bad-tags: {topic: orders, only: [a, a, share, B, missing]}
  no-tags: {topic: orders, only: []}
  nested-tags: {topic: orders, only: [[a]]}
  only-of-one: {topic: single, only: [a]}
  only-alone: {message: A, only: [a]}
  two-topics: {topic: [orders, single]}
  nothing: {}
  in-consumer: {topic: orders, consumer: {effect: external, only: [a]}}
