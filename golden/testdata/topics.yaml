# The keys for topics and order, with names that an export could damage.
version: 1
package: topics

types:
  Customer: {fields: {id: string}}

messages:
  Placed:
    key: [order_id]
    key_format: '{$queue}:placed:{order_id}'
    fields: {order_id: int64, customer: Customer}
  Changed:
    key: [change_id]
    fields: {change_id: int64, kind: string, customer: Customer, sku: string, "true": int64, at: timestamp}
  Noted:
    key: [id]
    fields: {id: int64}

topics:
  orders:
    doc: What happens to an *order*.
    go_name: Sales
    max_message_size: 5000
    discriminator: kind
    messages: {"1.0": Placed, "null": Changed, "a|b": Changed, name: Noted}
  notes: {message: Noted}

queues:
  billing:
    doc: Charges the customer.
    topic: orders
    only: ["1.0"]
    retention: 2d
    consumer: {effect: external}
  shipping:
    topic: orders
    only: ["a|b", "1.0", "null"]
    order_by: [customer.id]
    consumer: {effect: transactional, after_dead_letter: continue}
  stock:
    topic: orders
    only: ["null"]
    consumer:
      effect: transactional
      newest_wins: {by: [sku, "true"], version: at}
  archive: {topic: notes}
  direct:
    message: Changed
    order_by: [sku, "true"]
    consumer: {effect: external}
