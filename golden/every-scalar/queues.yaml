# A queue that is ordered by a field of each type that order_by allows.
version: 1
package: everyscalar
types:
  Color: {enum: [red]}
messages:
  Scalars:
    key: [$id]
    fields:
      text: {type: string, max_length: 3}
      flag: bool
      small: {type: int32, min: 0}
      large: int64
      price: decimal
      uuid: uuid
      at: timestamp
      day: date
      blob: bytes
      color: Color
queues:
  scalars:
    message: Scalars
    order_by: [color, text, flag, small, large, price, uuid, at, day, blob]
