version: 1
package: main

types:
  Currency: {enum: [EUR, USD, 'a/b c']}
  Status: {enum: [paid], open: true}
  Address:
    fields:
      street: string
      zip: {type: string, optional: true}
  Tree:
    fields:
      children: list<Tree>

messages:
  Text:
    key: [id]
    fields: {id: string}
  Scalars:
    key: [b, i32, i64, dec, uuid, at, day, raw, currency, status]
    fields:
      b: bool
      i32: int32
      i64: int64
      dec: decimal
      uuid: uuid
      at: timestamp
      day: date
      raw: bytes
      currency: Currency
      status: Status
  Matched:
    key: [id]
    must_match: [s, b, i32, i64, f, dec, uuid, at, day, raw, any, currency, status, list, map, address, addresses, nested.street]
    fields:
      id: string
      s: {type: string, optional: true}
      b: {type: bool, optional: true}
      i32: {type: int32, optional: true}
      i64: {type: int64, optional: true}
      f: {type: float64, optional: true}
      dec: {type: decimal, optional: true}
      uuid: {type: uuid, optional: true}
      at: {type: timestamp, optional: true}
      day: {type: date, optional: true}
      raw: {type: bytes, optional: true}
      any: {type: json, optional: true}
      currency: {type: Currency, optional: true}
      status: {type: Status, optional: true}
      list: {type: list<int64>, optional: true}
      map: {type: map<string>, optional: true}
      address: {type: Address, optional: true}
      addresses: {type: list<Address>, optional: true}
      nested: {type: Address, optional: true}
  Charge:
    key: [order_id]
    must_match: [amount, currency]
    fields: {order_id: int64, amount: int64, currency: Currency}
  Ruled:
    key: [id]
    fields:
      id: int64
      sku: {type: string, optional: true, min_length: 2, max_length: 3, pattern: '^[A-Zé😀]+$'}
      count: {type: int32, optional: true, min: 1, max: 9}
      ratio: {type: float64, optional: true, min: 0, max: 0.5}
      price: {type: decimal, optional: true, min: -0.5, max: 1000}
      raw: {type: bytes, optional: true, min_length: 1, max_length: 2}
      list: {type: list<string>, optional: true, min_length: 1, max_length: 2}
      map: {type: map<int32>, optional: true, max_length: 1}
      items: {type: list<json>, optional: true}
      tree: {type: Tree, optional: true}
  Formatted:
    key: [shop, to.street]
    key_format: 'order-{to.street}/{shop}-charge'
    fields: {shop: string, to: Address}
  Hashlike:
    key: [a, b]
    key_format: '{a}#{b}'
    fields: {a: string, b: string}
  Created:
    key: [id]
    fields: {id: int64}
  Changed:
    key: [id]
    must_match: [topic]
    fields: {topic: string, id: int64}
  Ping:
    key: [$id]
    fields: {note: {type: string, optional: true}}

queues:
  text: {message: Text}
  scalars: {message: Scalars}
  matched: {message: Matched}
  payments: {message: Charge}
  ruled: {message: Ruled}
  formatted: {message: Formatted}
  hashlike: {message: Hashlike}
  events:
    discriminator: topic
    messages: {orders/create: Created, orders/paid: Changed, 'état 2': Changed}
  pings: {message: Ping, max_message_size: 64}
