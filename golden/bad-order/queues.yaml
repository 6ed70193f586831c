version: 1
defaults: {newest_wins: {by: id, version: n}}
types:
  Inner: {fields: {b: int64}}
messages:
  A:
    key: id
    fields:
      id: int64
      n: int64
      text: string
      only_here: int64
      ratio: float64
      tags: list<string>
      a: Inner
      maybe: {type: Inner, optional: true}
  B:
    key: id
    fields: {id: int64, n: timestamp, text: {type: string, optional: true}, a.b: int64}
topics:
  both: {discriminator: type, messages: {a: A, b: B}}
queues:
  empty: {message: A, order_by: []}
  bad-fields: {message: A, order_by: [ratio, tags, a, maybe.b, txt, $id, id, id]}
  differing: {discriminator: type, messages: {a: A, b: B}, order_by: [n, text, only_here, a.b]}
  subscriber: {topic: both, order_by: only_here}
  narrowed: {topic: both, only: a, order_by: only_here}
  in-consumer: {message: A, consumer: {effect: external, order_by: id}}
  foreign: {message: A, partition_key: id}
  unordered: {message: A, consumer: {effect: external, after_dead_letter: continue}}
  bad-choice: {message: A, order_by: id, consumer: {effect: external, after_dead_letter: skip}}
  external: {message: A, consumer: {effect: external, newest_wins: {by: id, version: n}}}
  bare: {message: A, consumer: {effect: transactional, newest_wins: true}}
  no-keys: {message: A, consumer: {effect: transactional, newest_wins: {}}}
  no-entity: {message: A, consumer: {effect: transactional, newest_wins: {by: [], version: n}}}
  text-version: {message: A, consumer: {effect: transactional, newest_wins: {by: ratio, version: text}}}
  own-entity: {message: A, consumer: {effect: transactional, newest_wins: {by: [id, n], version: n}}}
  two-versions: {message: A, consumer: {effect: transactional, newest_wins: {by: id, version: [n, id]}}}
  mixed-versions: {topic: both, consumer: {effect: transactional, newest_wins: {by: text, version: n}}}
  on-queue: {message: A, newest_wins: {by: id, version: n}}
