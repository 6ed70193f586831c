version: 1
types:
  License:
    enum: [GPL-3.0, GPL-3.0+, '', '*', MIT, MIT]
  string: {fields: {}}
messages:
  Order:
    key: [order_id]
    fields:
      order_id: int64
      orderId: int64
      validate: bool
      名前: string
      2fa: bool
      '-': {type: string, go_name: dash}
  OrderHandler: {key: [$id], fields: {}}
  Raw: {key: [$id], fields: {}}
queues:
  order: {message: Order, consumer: {effect: transactional}}
  raw: {message: Raw}
