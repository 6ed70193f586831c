version: 1
types:
  Topic: {enum: [created]}
messages:
  Plain: {key: [$id], fields: {}}
  Numbered: {key: [$id], fields: {topic: int32}}
  Listed: {key: [$id], fields: {topic: Topic}}
queues:
  orders: {message: Plain, consumer: {effect: transactional}}
  orders: {message: Plain}
  orders-dlq: {message: Plain}
  Order_Events: {message: Plan}
  neither: {}
  untagged: {messages: {a: Plain}}
  tagged:
    discriminator: topic
    messages: {a: Plain, b: Plain, c: Numbered, deleted: Listed}
