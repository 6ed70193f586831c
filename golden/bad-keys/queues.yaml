version: 1
x-fields: &fields
  a: string
  b: string
  n: int64
  ratio: float64
  tags: list<string>
  note: {type: string, optional: true}
messages:
  NoKey: {fields: *fields}
  EmptyKey: {key: [], fields: *fields}
  BadFields: {key: [ratio, tags, note, nope, a.b, n, n], must_match: [nte], fields: *fields}
  IDAndMore: {key: [$id, a], fields: *fields}
  Glued: {key: [a, b], key_format: '{a}-{b}', fields: *fields}
  Signed: {key: [a, n], key_format: '{a}-{n}', fields: *fields}
  LeftOut: {key: [a, b], key_format: 'x {a}{n}', fields: *fields}
  Brace: {key: [a], key_format: '{a}}', fields: *fields}
queues:
  q: {message: Glued}
