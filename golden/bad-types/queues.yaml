version: 1
types:
  Loop: {fields: {again: Loop}}
  Both: {enum: [a], fields: {}}
  Empty: {enum: []}
  Open: {fields: {}, open: true}
messages:
  M:
    key: [$id]
    fields:
      a: {type: string, min: 1, pattern: '(?=x)'}
      b: {type: int32, min: 0.5, max: 3000000000}
      c: {type: int64, min: 2, max: 1, max_length: 1}
      d: {type: bytes, min_length: 2, max_length: 1}
      e: list<Lop>
      f: M
      g: {optional: true}
      h:
queues:
  q: {message: M}
