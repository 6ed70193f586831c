version: 1
x-id: &id {key: id, fields: {id: int64}}
messages:
  Order: *id
  OrderBatch: *id
  Raw: *id
  OrdersPublisher: *id
topics:
  orders: {discriminator: type, messages: {a: Order, b: OrderBatch, c: Raw}}
  3d: {message: Order}
  a-b: {message: Order}
  other: {message: Order, go_name: AB}
queues:
  audit: {topic: orders}
  archive: {topic: 3d, go_name: Audit}
  billing: {topic: a-b, consumer: {effect: external}}
  invoices: {topic: other, go_name: Billing, consumer: {effect: external}}
